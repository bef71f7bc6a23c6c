// Dequantizes the panels of simd/nibbles.h. Part of kernels.cpp.

template <bool areHalves>
struct Nibbles {
    using Floats = Vector<float>;

    /// Some rows of a block, as q less its zero points.
    struct Run {
        static constexpr Index mostRows = 32;

        alignas(64) std::int8_t differences[mostRows][packedColumns];
        const float* scales;
        Index k;
        Index rows;

        HWY_INLINE Floats weightsAt(Index row, Index column) const {
            const auto bytes = hn::LoadU(hn::Rebind<std::int8_t, Tag<float>>(), &differences[row][column]);
            const Floats whole = hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<std::int32_t>(), bytes));
            return stored(whole * hn::LoadU(Tag<float>(), scales + column));
        }

        /// Into panels of floats that lie `stride` elements apart.
        HWY_INLINE void expand(float* weights, Index stride) const {
            constexpr Index width = panelWidthOf(DataType::Float32);
            for (Index row = 0; row < rows; ++row, weights += width) {
#pragma GCC unroll 8
                for (Index column = 0; column < packedColumns; column += lanesOf<float>) {
                    hn::Store(weightsAt(row, column), Tag<float>(), weights + column / width * stride + column % width);
                }
            }
        }
    };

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

    /// Calls `use(run)` in the order of k.
    template <typename Use>
    static HWY_INLINE void forEachRun(const NibblePanel& panel, Index depth, const Use& use) {
        constexpr Index bytesAhead = 4096;
        const Tag<std::uint8_t> d;
        Run run;
        run.rows = std::min(panel.blockDepth, Run::mostRows);
        const auto* next = reinterpret_cast<const std::uint8_t*>(panel.blocks);
        for (run.k = 0; run.k < depth;) {
            const auto& head = *reinterpret_cast<const NibbleBlockHead*>(next);
            for (Index line = 0; line < Index{sizeof(head)}; line += cacheLineBytes) {
                prefetch(next, bytesAhead + line);
            }
            next += sizeof(head);
            run.scales = head.scales;
            for (const Index end = run.k + panel.blockDepth; run.k < end; run.k += run.rows) {
                auto* to = reinterpret_cast<std::uint8_t*>(run.differences);
                for (Index pair = run.rows / 2; pair > 0; --pair, next += packedColumns, to += 2 * packedColumns) {
                    prefetch(next, bytesAhead);
#pragma GCC unroll 4
                    for (Index column = 0; column < packedColumns; column += lanesOf<std::uint8_t>) {
                        const auto both = hn::LoadU(d, next + column);
                        const auto zeroPoints = hn::LoadU(d, head.zeroPoints + column);
                        hn::Store(hn::And(both, hn::Set(d, 15)) - zeroPoints, d, to + column);
                        hn::Store(hn::ShiftRight<4>(both) - zeroPoints, d, to + packedColumns + column);
                    }
                }
                use(run);
            }
        }
    }

    static void expand(const NibblePanel& panel, Index depth, const Panels& weights) {
        forEachRun(panel, depth, [&](const Run& run) HWY_ATTR {
            run.expand(reinterpret_cast<float*>(const_cast<std::byte*>(weights.at(run.k, 0))),
                       weights.panelBytes / Index{sizeof(float)});
        });
    }

    template <typename T>
    static void multiply(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
        // Enough chains of multiply-adds to keep busy, and few enough to leave registers.
        constexpr Index vectors = std::min<Index>(packedColumns / lanesOf<T>, 8);
        constexpr Index width = panelWidthOf(DataType::Float32);
        constexpr Index stride = Run::mostRows * width;
        forEachRun(panel, a.size(), [&](const Run& run) HWY_ATTR {
            // Floats are widened more quickly from memory than from registers.
            alignas(64) float weights[packedColumns / width * stride];
            if constexpr (std::is_same_v<T, double>) {
                run.expand(weights, stride);
            }
#pragma GCC unroll 2
            for (Index first = 0; first < packedColumns; first += vectors * lanesOf<T>) {
                SumTile<T, 1, vectors> tile;
                tile.start(c + first, 0, run.k == 0 ? start : Sums::Continue);
                for (Index row = 0; row < run.rows; ++row) {
                    const Vector<T> left = hn::Set(Tag<T>(), a[run.k + row]);
                    tile.forEach([&](Vector<T>& sum, Index, Index lane) HWY_ATTR {
                        const Index column = first + lane;
                        if constexpr (std::is_same_v<T, double>) {
                            const float* right = weights + column / width * stride + row * width + column % width;
                            sum = hn::MulAdd(left, loadWidened(Tag<T>(), right), sum);
                        } else {
                            sum = hn::MulAdd(left, run.weightsAt(row, column), sum);
                        }
                    });
                }
                tile.store(c + first, 0);
            }
        });
    }
};

void expandNibbles(const NibblePanel& panel, Index depth, const Panels& weights) {
    (panel.type == DataType::Float16 ? Nibbles<true>::expand : Nibbles<false>::expand)(panel, depth, weights);
}

template <typename T>
void multiplyByNibbles(Block<T> a, const NibblePanel& panel, T* c, Sums start) {
    (panel.type == DataType::Float16 ? Nibbles<true>::multiply<T> : Nibbles<false>::multiply<T>)(a, panel, c, start);
}
