// Dequantizes the panels of simd/nibbles.h. Part of kernels.cpp.

template <typename T, bool areHalves>
struct Nibbles {
    using Floats = Vector<float>;

    /// Enough chains of multiply-adds to keep busy, and few enough to leave registers.
    static constexpr Index width = std::min(packedColumns, 8 * lanesOf<T>);
    static constexpr Index mostDifferences = 32;

    static HWY_INLINE Floats stored(Floats weights) {
        if constexpr (areHalves) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
            return hn::PromoteTo(Tag<float>(), hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag<float>>(), weights));
#else
            float lanes[lanesOf<float>];
            hn::StoreU(weights, Tag<float>(), lanes);
            for (float& lane : lanes) {
                lane = static_cast<float>(float16.rounded(lane));
            }
            return hn::LoadU(Tag<float>(), lanes);
#endif
        }
        return weights;
    }

    /// Two rows of q less its zero points.
    static HWY_INLINE void unpack(const std::byte* pairs, const NibbleBlockHead& head, std::int8_t* differences) {
        const Tag<std::uint8_t> d;
        auto* to = reinterpret_cast<std::uint8_t*>(differences);
#pragma GCC unroll 4
        for (Index column = 0; column < packedColumns; column += lanesOf<std::uint8_t>) {
            const auto both = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(pairs) + column);
            const auto zeroPoints = hn::LoadU(d, head.zeroPoints + column);
            hn::Store(hn::And(both, hn::Set(d, 15)) - zeroPoints, d, to + column);
            hn::Store(hn::ShiftRight<4>(both) - zeroPoints, d, to + packedColumns + column);
        }
    }

    /// Calls `use(k, column, weights)` for each vector of the `width` columns from `first` on, in the order of k.
    template <typename Use>
    static HWY_INLINE void forEachVector(const NibblePanel& panel, Index depth, Index first, const Use& use) {
        const hn::Rebind<std::int8_t, Tag<float>> bytes;
        const Index rows = std::min(panel.blockDepth, mostDifferences);
        alignas(64) std::int8_t differences[mostDifferences][packedColumns];
        const std::byte* next = panel.blocks;
        for (Index k = 0; k < depth;) {
            const auto& head = *reinterpret_cast<const NibbleBlockHead*>(next);
            for (Index line = 0; line < Index{sizeof(head)}; line += cacheLineBytes) {
                prefetch(next, 4096 + line);
            }
            next += sizeof(head);
            for (const Index end = k + panel.blockDepth; k < end;) {
                for (Index row = 0; row < rows; row += 2) {
                    unpack(next + row / 2 * packedColumns, head, differences[row]);
                }
                for (Index row = 0; row < rows; ++row, ++k, next += packedColumns / 2) {
                    prefetch(next, 4096);
#pragma GCC unroll 16
                    for (Index column = 0; column < width; column += lanesOf<float>) {
                        const auto whole =
                            hn::PromoteTo(Tag<std::int32_t>(), hn::LoadU(bytes, &differences[row][first + column]));
                        const Floats scales = hn::LoadU(Tag<float>(), head.scales + first + column);
                        const Floats weights = stored(hn::ConvertTo(Tag<float>(), whole) * scales);
                        if constexpr (std::is_same_v<T, float>) {
                            use(k, column, weights);
                        } else {
                            float lanes[lanesOf<float>];
                            hn::StoreU(weights, Tag<float>(), lanes);
#pragma GCC unroll 2
                            for (Index lane = 0; lane < lanesOf<float>; lane += lanesOf<T>) {
                                use(k, column + lane, loadWidened(Tag<T>(), lanes + lane));
                            }
                        }
                    }
                }
            }
        }
    }

    static void expand(const NibblePanel& panel, Index depth, const Panels& weights) {
        constexpr Index panelWidth = panelRowBytes / sizeof(T);
        const Index stride = weights.panelBytes / Index{sizeof(T)};
        for (Index first = 0; first < packedColumns; first += width) {
            T* to = reinterpret_cast<T*>(const_cast<std::byte*>(weights.at(0, first)));
            forEachVector(panel, depth, first, [=](Index k, Index column, Vector<T> values) HWY_ATTR {
                hn::StoreU(values, Tag<T>(), to + column / panelWidth * stride + k * panelWidth + column % panelWidth);
            });
        }
    }

    static void multiply(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
        for (Index first = 0; first < packedColumns; first += width) {
            SumTile<T, 1, width / lanesOf<T>> tile;
            tile.start(c + first, 0, start);
            forEachVector(panel, a.size(), first, [&](Index k, Index column, Vector<T> weights) HWY_ATTR {
                Vector<T>& sum = tile.sums[column / lanesOf<T>];
                sum = hn::MulAdd(hn::Set(Tag<T>(), a[k]), weights, sum);
            });
            tile.store(c + first, 0);
        }
    }
};

void expandNibbles(const NibblePanel& panel, Index depth, const Panels& weights) {
    (panel.type == DataType::Float16 ? Nibbles<float, true>::expand : Nibbles<float, false>::expand)(panel, depth,
                                                                                                     weights);
}

template <typename T>
void multiplyByNibbles(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
    (panel.type == DataType::Float16 ? Nibbles<T, true>::multiply : Nibbles<T, false>::multiply)(a, panel, c, start);
}
