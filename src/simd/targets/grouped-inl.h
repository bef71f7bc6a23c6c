// The loops of simd/grouped.h. Part of kernels.cpp.

template <typename T>
struct GroupFormulas {
    using V = Vector<T>;

    static HWY_INLINE V rescale(V x, V shift, V scale, V bias) { return hn::MulAdd(hn::Sub(x, shift), scale, bias); }
    static HWY_INLINE V expOfExcess(V x, V shift) { return Functions<T>::exp(hn::Sub(x, shift)); }
    static HWY_INLINE V addSquare(V sum, V x, V shift) {
        const V difference = hn::Sub(x, shift);
        return hn::MulAdd(difference, difference, sum);
    }
};

template <typename T>
HWY_INLINE T valueOfGroup(BlockOrValue<T> operand, Index group) {
    return operand.values == nullptr ? operand.value : operand.values[group];
}

HWY_INLINE void fetchLine(Lookahead& ahead) {
    constexpr std::uintptr_t cacheLine = 64;
    if (ahead.next < ahead.end) {
        prefetchLine<Need::Later>(ahead.next);
        ahead.next += cacheLine;
    }
}

template <typename T>
Lines<T> ownLines(const Grouped<T>& x) {
    return {x.data, x.lineLength};
}

template <typename T, typename Stored>
HWY_INLINE void storeAs(Vector<T> values, Stored* target, Index count) {
    const hn::Rebind<Stored, Tag<T>> d;
    if constexpr (std::is_same_v<T, Stored>) {
        count == lanesOf<T> ? hn::StoreU(values, d, target) : storeFirst(values, d, target, count);
    } else if constexpr (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) {
        const auto rounded = hn::DemoteTo(d, values);
        count == lanesOf<T> ? hn::StoreU(rounded, d, target) : storeFirst(rounded, d, target, count);
    } else {
        // Elsewhere Highway saturates.
        T lanes[lanesOf<T>];
        hn::StoreU(values, Tag<T>(), lanes);
        std::copy_n(lanes, count, target);
    }
}

/// A vector of a line's operand: the same throughout, or its lanes from `index` on.
template <typename T>
HWY_INLINE Vector<T> lanesAt(Vector<T> same, Index, Index) {
    return same;
}
template <typename T, typename Operand>
HWY_INLINE auto lanesAt(const Operand& operand, Index index, Index count)
    -> decltype(loadAs<T>(addressAt(operand, 0))) {
    return loadAs<T>(addressAt(operand, index), count);
}

/// result = function(operands...)
template <auto function, typename T, typename Stored, typename... Operands>
HWY_INLINE void transformLine(Block<Stored> result, Lookahead& first, Lookahead& second, const Operands&... operands) {
    constexpr Index vectors = HWY_TARGET == HWY_AVX2 ? 2 : 1; // to a cache line
    Index i = 0;
    while (i + vectors * lanesOf<T> <= result.size()) {
        fetchLine(first);
        fetchLine(second);
#pragma GCC unroll 2
        for (Index v = 0; v < vectors; ++v, i += lanesOf<T>) {
            storeAs<T>(function(lanesAt<T>(operands, i, lanesOf<T>)...), &result[i], lanesOf<T>);
        }
    }
    for (; i < result.size(); i += lanesOf<T>) {
        const Index rest = std::min(result.size() - i, lanesOf<T>);
        storeAs<T>(function(lanesAt<T>(operands, i, rest)...), &result[i], rest);
    }
}

/// to = function(from, its group's value of each operand)
template <auto function, typename T, typename From, typename To, typename... Operands>
HWY_NOINLINE void transformGroups(Grouped<T> x, Lines<From> from, Lines<To> to, Operands... operands) {
    Lookahead first = x.lookaheads[0];
    Lookahead second = x.lookaheads[1];
    if (x.linesAreGroups) {
        for (Index line = 0; line < x.lineCount; ++line) {
            transformLine<function, T>(to.line(line, x.lineLength), first, second, from.line(line, x.lineLength),
                                       hn::Set(Tag<T>(), valueOfGroup(operands, line))...);
        }
    } else {
        [&](const auto&... streams) HWY_ATTR {
            for (Index line = 0; line < x.lineCount; ++line) {
                transformLine<function, T>(to.line(line, x.lineLength), first, second, from.line(line, x.lineLength),
                                           streams...);
            }
        }(Stream<T>(operands)...);
    }
    x.lookaheads[0] = first;
    x.lookaheads[1] = second;
}

template <auto function, typename T, typename To, typename... Operands>
void transformInto(const Grouped<T>& x, Lines<To> to, Operands... operands) {
    x.source.data == nullptr ? transformGroups<function>(x, ownLines(x), to, operands...)
                             : transformGroups<function>(x, x.source, to, operands...);
}

template <typename T>
void rescaleGroups(const Grouped<T>& x, BlockOrValue<T> shift, BlockOrValue<T> scale, BlockOrValue<T> bias,
                   Lines<float> target) {
    constexpr auto formula = GroupFormulas<T>::rescale;
    target.data == nullptr ? transformInto<formula>(x, ownLines(x), shift, scale, bias)
                           : transformInto<formula>(x, target, shift, scale, bias);
}

template <typename T>
void exponentiateGroups(const Grouped<T>& x, BlockOrValue<T> shift) {
    transformInto<GroupFormulas<T>::expOfExcess>(x, ownLines(x), shift);
}

/// totals = step(totals, line, operands...) for each line in turn
template <auto step, typename T, typename From, typename... Operands>
HWY_INLINE void accumulateAcross(const Grouped<T>& x, Lines<From> from, Block<T> totals, const Operands&... operands) {
    constexpr Index linesAtOnce = 8;
    const Index length = x.lineLength;
    for (Index first = 0; first < x.lineCount; first += linesAtOnce) {
        const Index lines = std::min(linesAtOnce, x.lineCount - first);
        const auto addLines = [&](Index i, Index count) HWY_ATTR {
            Vector<T> total = loadAs<T>(&totals[i], count);
            const From* values = from.data + first * from.pitch + i;
            for (Index line = 0; line < lines; ++line, values += from.pitch) {
                prefetch(values, linesAtOnce * from.pitch * Index{sizeof(From)});
                total = step(total, loadAs<T>(values, count), lanesAt<T>(operands, i, count)...);
            }
            storeAs<T>(total, &totals[i], count);
        };
        Index i = 0;
        for (; i + lanesOf<T> <= length; i += lanesOf<T>) {
            addLines(i, lanesOf<T>);
        }
        if (i < length) {
            addLines(i, length - i);
        }
    }
}

/// totals += what `fold` gives for each group, from lines that run across the groups
template <auto step, typename T, typename From, typename... Operands>
HWY_INLINE void foldAcross(const Grouped<T>& x, Lines<From> from, Block<T> totals, const Operands&... operands) {
    constexpr Index linesAhead = 8;
    const Tag<T> d;
    const Index length = x.lineLength;
    const Index pitch = roundUp(length, lanesOf<T>);
    alignas(64) T partials[partialSums * widestSumsAsLines];
    std::fill_n(partials + std::min(x.lineCount, partialSums) * pitch,
                std::max<Index>(partialSums - x.lineCount, 0) * pitch, T{0});
    for (Index line = 0; line < x.lineCount; ++line) {
        const From* values = from.data + line * from.pitch;
        T* partial = partials + line % partialSums * pitch;
        const auto addVector = [&](Index i, Index count) HWY_ATTR {
            prefetch(values + i, linesAhead * from.pitch * Index{sizeof(From)});
            const Vector<T> before = line < partialSums ? hn::Zero(d) : hn::Load(d, partial + i);
            hn::Store(step(before, loadAs<T>(values + i, count), lanesAt<T>(operands, i, count)...), d, partial + i);
        };
        Index i = 0;
        for (; i + lanesOf<T> <= length; i += lanesOf<T>) {
            addVector(i, lanesOf<T>);
        }
        if (i < length) {
            addVector(i, length - i);
        }
    }
    for (Index half = partialSums / 2 * pitch; half >= pitch; half /= 2) {
        const Block<T> lower(partials, half);
        transform<Arithmetic<T>::add>(lower, lower, Block<T>(partials + half, half));
    }
    transform<Arithmetic<T>::add>(totals, totals, Block<T>(partials, length));
}

template <typename T, typename From>
HWY_NOINLINE void accumulateFrom(Reduction reduction, const Grouped<T>& x, Lines<From> from, Block<T> totals) {
    using A = Arithmetic<T>;
    if (!x.linesAreGroups && x.sumsAsLines && reduction == Reduction::Sum) {
        return foldAcross<A::add>(x, from, totals);
    }
    if (!x.linesAreGroups) {
        return reduction == Reduction::Sum       ? accumulateAcross<A::add>(x, from, totals)
               : reduction == Reduction::Maximum ? accumulateAcross<A::maximum>(x, from, totals)
                                                 : accumulateAcross<A::minimum>(x, from, totals);
    }
    constexpr Index linesAtOnce = 64;
    T results[linesAtOnce];
    for (Index first = 0; first < x.lineCount; first += linesAtOnce) {
        const Index count = std::min(linesAtOnce, x.lineCount - first);
        for (Index line = 0; line < count; ++line) {
            results[line] = reduceBlock<T>(reduction, from.line(first + line, x.lineLength));
        }
        const Block<T> part = totals.part(first, count);
        combineBlocks<T>(joinOf(reduction), part, part, Block<T>(results, count));
    }
}

template <typename T>
void accumulateGroups(Reduction reduction, const Grouped<T>& x, Block<T> totals) {
    x.source.data == nullptr ? accumulateFrom(reduction, x, ownLines(x), totals)
                             : accumulateFrom(reduction, x, x.source, totals);
}

template <typename T, typename From>
HWY_NOINLINE void accumulateSquaresFrom(const Grouped<T>& x, Lines<From> from, BlockOrValue<T> shift, Block<T> totals) {
    constexpr auto addSquare = GroupFormulas<T>::addSquare;
    if (!x.linesAreGroups) {
        return x.sumsAsLines ? foldAcross<addSquare>(x, from, totals, Stream<T>(shift))
                             : accumulateAcross<addSquare>(x, from, totals, Stream<T>(shift));
    }
    for (Index line = 0; line < x.lineCount; ++line) {
        const Stream<T> ofLine(valueOfGroup(shift, line));
        totals[line] += fold<addSquare, Arithmetic<T>::add>(T{0}, x.lineLength, from.line(line, x.lineLength), ofLine);
    }
}

template <typename T>
void accumulateGroupSquares(const Grouped<T>& x, BlockOrValue<T> shift, Block<T> totals) {
    x.source.data == nullptr ? accumulateSquaresFrom(x, ownLines(x), shift, totals)
                             : accumulateSquaresFrom(x, x.source, shift, totals);
}

template <typename T>
constexpr GroupedKernels<T> groupedKernels = {rescaleGroups<T>, exponentiateGroups<T>, accumulateGroups<T>,
                                              accumulateGroupSquares<T>};
