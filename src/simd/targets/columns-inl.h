// A few rows times a right factor that lies column by column, and is transposed in registers. Part of kernels.cpp.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

template <typename T, typename B, Index rows>
HWY_NOINLINE void multiplyColumnTiles(Matrix<T> a, const B* b, Index columnStride, Matrix<T> c, Sums start) {
    constexpr Index width = lanesOf<float>;
    for (Index column = 0; column < c.columns; column += width, b += width * columnStride) {
        SumTile<T, rows, width / lanesOf<T>> tile;
        tile.start(c.data + column, c.stride, start);
        const auto add = [&](Index k, const float* right) HWY_ATTR {
            tile.forEach([&](Vector<T>& sum, Index i, Index lane) HWY_ATTR {
                sum = hn::MulAdd(hn::Set(Tag<T>(), a.data[i * a.stride + k]), loadWidened(Tag<T>(), right + lane), sum);
            });
        };
        Index k = 0;
        for (; k + 4 <= a.columns; k += 4) {
#pragma GCC unroll 4
            for (Index i = 0; i < width / 4; ++i) {
                prefetchFar(b + k, (width + 4 * i + k / 4 % 4) * columnStride * Index{sizeof(B)});
            }
            forFourRows<width>(b + k, columnStride, [&](Index i, Vector<float> values) HWY_ATTR {
                float right[width];
                hn::StoreU(values, Tag<float>(), right);
                add(k + i, right);
            });
        }
        for (; k < a.columns; ++k) {
            B stored[width];
            float right[width];
            for (Index lane = 0; lane < width; ++lane) {
                stored[lane] = b[lane * columnStride + k];
            }
            hn::StoreU(loadWidened(Tag<float>(), stored), Tag<float>(), right);
            add(k, right);
        }
        tile.store(c.data + column, c.stride);
    }
}

template <typename T, typename B>
void multiplyByColumns(Matrix<T> a, const std::byte* b, Index columnStride, Matrix<T> c, Sums start) {
    static constexpr std::array byHeight = {multiplyColumnTiles<T, B, 1>, multiplyColumnTiles<T, B, 2>,
                                            multiplyColumnTiles<T, B, 3>, multiplyColumnTiles<T, B, 4>};
    static_assert(std::ssize(byHeight) == mostRowsByColumns);
    byHeight[c.rows - 1](a, reinterpret_cast<const B*>(b), columnStride, c, start);
}

template <typename T>
ColumnProduct<T> columnProductOf(DataType type) {
    return type == DataType::Float32   ? multiplyByColumns<T, float>
           : type == DataType::Float16 ? multiplyByColumns<T, HalfBits>
                                       : nullptr;
}

#else

template <typename T>
ColumnProduct<T> columnProductOf(DataType) {
    return nullptr;
}

#endif
