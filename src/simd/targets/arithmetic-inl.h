// Element-wise arithmetic and reductions. Part of kernels.cpp.

template <typename T>
struct Arithmetic {
    using V = Vector<T>;

    static HWY_INLINE V same(V y) { return y; }
    static HWY_INLINE V add(V x, V y) { return hn::Add(x, y); }
    static HWY_INLINE V subtract(V x, V y) { return hn::Sub(x, y); }
    static HWY_INLINE V multiply(V x, V y) { return hn::Mul(x, y); }
    static HWY_INLINE V divide(V x, V y) { return hn::Div(x, y); }
    static HWY_INLINE V replaceNegative(V x, V y) { return hn::IfThenElse(hn::Lt(x, splat<T>(0)), y, x); }
    static HWY_INLINE V multiplyAdd(V a, V b, V c) { return hn::MulAdd(a, b, c); }

    // These keep x when y is NaN or the two are equal, which is just what x86's own instructions do.
    static constexpr bool isX86 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
    static HWY_INLINE V greater(V x, V y) { return isX86 ? hn::Max(y, x) : hn::IfThenElse(hn::Gt(y, x), y, x); }
    static HWY_INLINE V lesser(V x, V y) { return isX86 ? hn::Min(y, x) : hn::IfThenElse(hn::Lt(y, x), y, x); }

    // Equal operands differ at most in the sign of zero, which And and Or settle.
    static HWY_INLINE V maximum(V x, V y) {
        return hn::IfThenElse(hn::Eq(x, y), hn::And(x, y), hn::IfThenElse(hn::Eq(x, x), greater(x, y), y));
    }
    static HWY_INLINE V minimum(V x, V y) {
        return hn::IfThenElse(hn::Eq(x, y), hn::Or(x, y), hn::IfThenElse(hn::Eq(x, x), lesser(x, y), y));
    }

    static HWY_INLINE V addProduct(V sum, V x, V y) { return hn::MulAdd(x, y, sum); }
};

template <typename T>
void combineBlocks(Binary operation, Block<T> result, Block<T> x, BlockOrValue<T> operand) {
    using A = Arithmetic<T>;
    const Stream<T> y(operand);
    switch (operation) {
    case Binary::Assign:
        return transform<A::same>(result, y);
    case Binary::Add:
        return transform<A::add>(result, x, y);
    case Binary::Subtract:
        return transform<A::subtract>(result, x, y);
    case Binary::Multiply:
        return transform<A::multiply>(result, x, y);
    case Binary::Divide:
        return transform<A::divide>(result, x, y);
    case Binary::Maximum:
        return transform<A::maximum>(result, x, y);
    case Binary::Minimum:
        return transform<A::minimum>(result, x, y);
    case Binary::ReplaceNegative:
        return transform<A::replaceNegative>(result, x, y);
    }
}

template <typename T>
void multiplyAddBlocks(Block<T> result, BlockOrValue<T> a, BlockOrValue<T> b, BlockOrValue<T> c) {
    transform<Arithmetic<T>::multiplyAdd>(result, Stream<T>(a), Stream<T>(b), Stream<T>(c));
}

/// `count` elements, at most a vector's, which may be stored as floats although T is double.
template <typename T, typename Stored>
HWY_INLINE Vector<T> loadAs(const Stored* values, Index count = lanesOf<T>) {
    const hn::Rebind<Stored, Tag<T>> d;
    const auto stored = count == lanesOf<T> ? hn::LoadU(d, values) : loadFirst(d, values, count);
    if constexpr (std::is_same_v<T, Stored>) {
        return stored;
    } else {
        return hn::PromoteTo(Tag<T>(), stored);
    }
}

constexpr Index partialSums = 32;

/// Element i goes into partial result i mod 32, by `step`; then `join` folds the upper half of those onto the lower
/// until one is left. That order is the same for every vector width.
template <auto step, auto join, typename T, typename... Blocks>
HWY_INLINE T fold(T identity, Index size, const Blocks&... blocks) {
    constexpr Index lanes = lanesOf<T>;
    constexpr Index vectors = partialSums / lanes;
    const Tag<T> d;
    Vector<T> results[vectors];
#pragma GCC unroll 8
    for (Index v = 0; v < vectors; ++v) {
        results[v] = hn::Set(d, identity);
    }
    Index i = 0;
    for (; i + partialSums <= size; i += partialSums) {
#pragma GCC unroll 8
        for (Index v = 0; v < vectors; ++v) {
            results[v] = step(results[v], loadAs<T>(addressAt(blocks, i + v * lanes))...);
        }
    }
#pragma GCC unroll 8
    for (Index v = 0; v < vectors; ++v, i += lanes) {
        if (i < size) {
            const Index count = std::min(lanes, size - i);
            const Vector<T> next = step(results[v], loadAs<T>(addressAt(blocks, i), count)...);
            results[v] = hn::IfThenElse(hn::FirstN(d, count), next, results[v]);
        }
    }
#pragma GCC unroll 8
    for (Index v = vectors - 1; v > 0; --v) {
        const auto half = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(v)));
        results[v - half] = join(results[v - half], results[v]);
    }
    Vector<T> result = results[0];
#if HWY_TARGET != HWY_SCALAR
    const hn::RebindToSigned<Tag<T>> di;
#pragma GCC unroll 4
    for (Index half = lanes / 2; half > 0; half /= 2) {
        const auto partners = hn::Xor(hn::Iota(di, 0), hn::Set(di, half));
        result = join(result, hn::TableLookupLanes(result, hn::IndicesFromVec(d, partners)));
    }
#endif
    return hn::GetLane(result);
}

/// The quick comparison is right unless it ends on a zero, whose sign may be wrong, or found nothing but NaN.
template <auto quick, auto careful, typename T, typename Stored>
T extremeOf(Block<Stored> x, T farEnd) {
    const T result = fold<quick, quick>(farEnd, x.size(), x);
    return result != 0 && result != farEnd ? result
                                           : fold<careful, careful>(std::numeric_limits<T>::quiet_NaN(), x.size(), x);
}

template <typename T, typename Stored = T>
T reduceBlock(Reduction reduction, Block<Stored> x) {
    using A = Arithmetic<T>;
    constexpr T infinity = std::numeric_limits<T>::infinity();
    switch (reduction) {
    case Reduction::Sum:
        return fold<A::add, A::add>(T{0}, x.size(), x);
    case Reduction::Maximum:
        return extremeOf<A::greater, A::maximum>(x, -infinity);
    default:
        return extremeOf<A::lesser, A::minimum>(x, infinity);
    }
}

template <typename T>
T dotBlocks(Block<T> x, Block<T> y) {
    return fold<Arithmetic<T>::addProduct, Arithmetic<T>::add>(T{0}, x.size(), x, y);
}
