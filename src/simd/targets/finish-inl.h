// The ways in and out of a tile of sums in registers. Part of kernels.cpp.

/// A Destination, or the rows of a Matrix, take sums [rows, vectors].
template <typename T, Index rows, Index vectors>
struct SumTile {
    using Floats = hn::Rebind<float, Tag<T>>;

    Vector<T> sums[rows * vectors];

    // GCC compiles an implicit constructor for the baseline, and then cannot inline that of NEON's vectors.
    HWY_INLINE SumTile() {}

    /// Calls `body(sum, row, column)`.
    template <typename Body>
    HWY_INLINE void forEach(const Body& body) {
#pragma GCC unroll 24
        for (Index i = 0; i < rows * vectors; ++i) {
            body(sums[i], i / vectors, i % vectors * lanesOf<T>);
        }
    }

    HWY_INLINE void start(const T* c, Index stride, Sums how) {
        if (how == Sums::Start) {
            forEach([](Vector<T>& sum, Index, Index) HWY_ATTR { sum = hn::Zero(Tag<T>()); });
        } else {
            forEach([=](Vector<T>& sum, Index row, Index column)
                        HWY_ATTR { sum = hn::LoadU(Tag<T>(), c + row * stride + column); });
        }
    }

    HWY_INLINE void store(T* c, Index stride) {
        forEach([=](Vector<T>& sum, Index row, Index column)
                    HWY_ATTR { hn::StoreU(sum, Tag<T>(), c + row * stride + column); });
    }

    /// Only the last vector may have fewer than all its lanes among the `columns`.
    HWY_INLINE void finish(const Destination<T>& to, Index firstRow, Index columns) {
        using A = Arithmetic<T>;
        const T* biases = to.biases;
        forEach([=](Vector<T>& sum, Index, Index column) HWY_ATTR { sum += hn::LoadU(Tag<T>(), biases + column); });
        if (to.clamp.most) {
            const Vector<T> most = splat<T>(*to.clamp.most);
            forEach([&](Vector<T>& sum, Index, Index) HWY_ATTR { sum = A::lesser(most, sum); });
        }
        if (to.clamp.least) {
            const Vector<T> least = splat<T>(*to.clamp.least);
            forEach([&](Vector<T>& sum, Index, Index) HWY_ATTR { sum = A::greater(least, sum); });
        }
        float* data = to.data;
        const Index* offsets = to.rowOffsets + firstRow;
        if (HWY_LIKELY(columns >= vectors * lanesOf<T>)) {
            return forEach([=](Vector<T>& sum, Index row, Index column)
                               HWY_ATTR { storeAsFloats(sum, data + offsets[row] + column); });
        }
        float whole[rows][vectors * lanesOf<T>];
        forEach([&](Vector<T>& sum, Index row, Index column) HWY_ATTR { storeAsFloats(sum, &whole[row][column]); });
        for (Index row = 0; row < rows; ++row) {
            std::memcpy(data + offsets[row], whole[row], columns * sizeof(float));
        }
    }

private:
    static HWY_INLINE void storeAsFloats(Vector<T> values, float* to) {
        if constexpr (std::is_same_v<T, float>) {
            hn::StoreU(values, Floats(), to);
        } else if constexpr (Arithmetic<T>::isX86) {
            hn::StoreU(hn::DemoteTo(Floats(), values), Floats(), to);
        } else {
            // Highway's own conversion saturates here.
            T lanes[lanesOf<T>];
            hn::StoreU(values, Tag<T>(), lanes);
            std::transform(lanes, lanes + lanesOf<T>, to, [](T lane) { return static_cast<float>(lane); });
        }
    }
};

/// With kernelRows rows, as many vectors of sums as leave registers for one row of b and one element of a.
constexpr Index kernelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;

/// Few rows take a wider tile, which keeps the multipliers busy.
constexpr Index mostWideRows = 2;
constexpr Index wideVectors(Index rows) {
    return HWY_TARGET == HWY_AVX3 ? 8 : 8 / rows;
}

/// Cuts rows into tiles whose heights differ by at most one, as a low tile would wait for its own sums. Calls
/// `body(firstRow, height, tiles)` for the higher ones, and for the others.
template <Index most, typename Body>
HWY_INLINE void forEachHeight(Index rows, const Body& body) {
    const Index tiles = ceilDivide(rows, most);
    const Index height = rows > most * (most - 1) ? most : ceilDivide(rows, tiles);
    const Index lower = tiles * height - rows;
    body(0, height, tiles - lower);
    if (lower != 0) {
        body((tiles - lower) * height, height - 1, lower);
    }
}
