// Dequantizes the panels of simd/nibbles.h. Part of kernels.cpp.

template <typename T, bool areHalves>
struct Nibbles {
    using DF = hn::Rebind<float, Tag<T>>;
    using DU = hn::Rebind<std::uint32_t, Tag<T>>;
    using Floats = hn::Vec<DF>;

    /// Enough chains of multiply-adds to keep busy, and few enough to leave registers.
    static constexpr Index vectors = 4;
    static constexpr Index width = vectors * lanesOf<T>;

    /// 2^23 + n, for n below 2^23.
    static HWY_INLINE Floats shifted(hn::Vec<DU> n) { return hn::Or(hn::BitCast(DF(), n), hn::Set(DF(), 0x1p23F)); }

    static HWY_INLINE Vector<T> stored(Floats weights) {
        if constexpr (areHalves) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
            weights = hn::PromoteTo(DF(), hn::DemoteTo(hn::Rebind<hwy::float16_t, DF>(), weights));
#else
            float lanes[lanesOf<T>];
            hn::StoreU(weights, DF(), lanes);
            for (float& lane : lanes) {
                lane = static_cast<float>(float16.rounded(lane));
            }
            weights = hn::LoadU(DF(), lanes);
#endif
        }
        if constexpr (std::is_same_v<T, float>) {
            return weights;
        } else {
            return hn::PromoteTo(Tag<T>(), weights);
        }
    }

    /// Calls `use(k, v, weights)` for vector v of `width` columns from `column` on, in the order of k.
    template <typename Use>
    static HWY_INLINE void forEachVector(const NibblePanel& panel, Index depth, Index column, const Use& use) {
        const std::byte* next = panel.blocks;
        for (Index k = 0; k < depth;) {
            const auto& head = *reinterpret_cast<const NibbleBlockHead*>(next);
            next += sizeof(head);
            Floats zeroPoints[vectors];
#pragma GCC unroll 4
            for (Index v = 0; v < vectors; ++v) {
                const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, DF>(), head.zeroPoints + column + v * lanesOf<T>);
                zeroPoints[v] = shifted(hn::PromoteTo(DU(), bytes));
            }
            for (const Index end = k + panel.blockDepth; k < end; next += packedPanelWidth * sizeof(std::uint32_t)) {
                prefetch(next, 2048 + column * Index{sizeof(std::uint32_t)});
                prefetch(next, 2048 + column * Index{sizeof(std::uint32_t)} + cacheLineBytes);
                hn::Vec<DU> words[vectors];
#pragma GCC unroll 4
                for (Index v = 0; v < vectors; ++v) {
                    words[v] = hn::LoadU(DU(), reinterpret_cast<const std::uint32_t*>(next) + column + v * lanesOf<T>);
                }
                for (Index i = 0; i < nibblesPerWord; ++i, ++k) {
#pragma GCC unroll 4
                    for (Index v = 0; v < vectors; ++v) {
                        const Floats difference = shifted(hn::And(words[v], hn::Set(DU(), 15))) - zeroPoints[v];
                        use(k, v, stored(difference * hn::LoadU(DF(), head.scales + column + v * lanesOf<T>)));
                        words[v] = hn::ShiftRight<4>(words[v]);
                    }
                }
            }
        }
    }

    static void expand(const NibblePanel& panel, Index depth, T* weights) {
        constexpr Index pitch = 256 / sizeof(T);
        for (Index column = 0; column < packedPanelWidth; column += width) {
            T* first = weights + column / pitch * pitch * depth + column % pitch;
            forEachVector(panel, depth, column, [=](Index k, Index v, Vector<T> values) HWY_ATTR {
                hn::StoreU(values, Tag<T>(), first + k * pitch + v * lanesOf<T>);
            });
        }
    }

    static void multiply(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
        const Tag<T> d;
        for (Index column = 0; column < packedPanelWidth; column += width) {
            Vector<T> sums[vectors];
#pragma GCC unroll 4
            for (Index v = 0; v < vectors; ++v) {
                sums[v] = start == Sums::Start ? hn::Zero(d) : hn::LoadU(d, c + column + v * lanesOf<T>);
            }
            forEachVector(panel, a.size(), column, [&](Index k, Index v, Vector<T> weights) HWY_ATTR {
                sums[v] = hn::MulAdd(hn::Set(d, a[k]), weights, sums[v]);
            });
#pragma GCC unroll 4
            for (Index v = 0; v < vectors; ++v) {
                hn::StoreU(sums[v], d, c + column + v * lanesOf<T>);
            }
        }
    }
};

template <typename T>
void expandNibbles(const NibblePanel& panel, Index depth, T* weights) {
    (panel.type == DataType::Float16 ? Nibbles<T, true>::expand : Nibbles<T, false>::expand)(panel, depth, weights);
}

template <typename T>
void multiplyByNibbles(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
    (panel.type == DataType::Float16 ? Nibbles<T, true>::multiply : Nibbles<T, false>::multiply)(a, panel, c, start);
}
