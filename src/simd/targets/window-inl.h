// Sums and maxima of sliding windows. Part of kernels.cpp.

#if HWY_TARGET != HWY_SCALAR

template <typename T>
HWY_INLINE Vector<T> firstGreatest(Vector<T> best, Vector<T> next) {
    return hn::IfThenElse(hn::Eq(best, best), Arithmetic<T>::greater(best, next), next);
}

/// Along an outer axis, each lane is one inner position.
template <auto step, typename T>
void reduceRowsOfWindows(T identity, const WindowAxis& axis, Index outer, Index inner, const T* x, T* y) {
    const Tag<T> d;
    const Index tapStride = axis.dilation * inner;
    for (Index o = 0; o < outer; ++o, x += axis.imageSize * inner) {
        for (Index window = 0; window < axis.count; ++window, y += inner) {
            const Range taps = axis.tapsInside(window);
            const Index first = taps.size() > 0 ? axis.position(window, taps.begin) * inner : 0;
            for (Index i = 0; i < inner; i += lanesOf<T>) {
                Vector<T> result = hn::Set(d, identity);
                for (Index tap = 0; tap < taps.size(); ++tap) {
                    result = step(result, hn::LoadU(d, x + first + tap * tapStride + i));
                }
                hn::StoreU(result, d, y + i);
            }
        }
    }
}

/// Along the innermost axis, each lane is one window, and taps outside the image are masked. A `stride` of 0
/// stands for any.
template <auto step, Index stride, typename T>
void reduceWindowsInRows(T identity, const WindowAxis& axis, Index rows, const T* x, T* y) {
    const Tag<T> d;
    const Vector<T> laneOffsets = hn::Mul(hn::Iota(d, 0), hn::Set(d, static_cast<T>(axis.stride)));
    const Vector<T> imageSize = hn::Set(d, static_cast<T>(axis.imageSize));
    const Vector<T> dilation = hn::Set(d, static_cast<T>(axis.dilation));
    // The last, partial vector comes first, because it spills into the start of the next row.
    for (Index window = (axis.count - 1) / lanesOf<T> * lanesOf<T>; window >= 0; window -= lanesOf<T>) {
        const Range taps = {axis.tapsInside(window + lanesOf<T> - 1).begin, axis.tapsInside(window).end};
        const Index first = taps.size() > 0 ? axis.position(window, taps.begin) : 0;
        const Vector<T> firstPositions = hn::Add(laneOffsets, hn::Set(d, static_cast<T>(first)));
        for (Index row = 0; row < rows; ++row) {
            Vector<T> result = hn::Set(d, identity);
            Vector<T> positions = firstPositions;
            for (Index tap = 0; tap < taps.size(); ++tap, positions = hn::Add(positions, dilation)) {
                const T* image = x + row * axis.imageSize;
                const Index position = first + tap * axis.dilation;
                const auto isInside = hn::And(hn::Ge(positions, hn::Zero(d)), hn::Lt(positions, imageSize));
                Vector<T> values;
                if constexpr (stride == 1) {
                    values = hn::LoadU(d, image + position);
                } else if constexpr (stride == 2) {
                    values =
                        hn::ConcatEven(d, hn::LoadU(d, image + position + lanesOf<T>), hn::LoadU(d, image + position));
                } else {
                    const hn::RebindToSigned<Tag<T>> di;
                    values = hn::GatherIndex(d, image, hn::ConvertTo(di, hn::IfThenElseZero(isInside, positions)));
                }
                result = hn::IfThenElse(isInside, step(result, values), result);
            }
            hn::StoreU(result, d, y + row * axis.count + window);
        }
    }
}

template <auto step, typename T>
bool reduceWindowsBy(T identity, const WindowAxis& axis, Index outer, Index inner, const T* x, T* y) {
    constexpr Index exactPositions = 1 << 23;
    constexpr Index longestStride = 64; // beyond it, most lanes would be masked
    if (inner > 1) {
        reduceRowsOfWindows<step>(identity, axis, outer, inner, x, y);
    } else if (axis.count == 1 || axis.stride > longestStride || axis.imageSize > exactPositions) {
        return false;
    } else if (axis.stride == 1) {
        reduceWindowsInRows<step, 1>(identity, axis, outer, x, y);
    } else if (axis.stride == 2) {
        reduceWindowsInRows<step, 2>(identity, axis, outer, x, y);
    } else {
        reduceWindowsInRows<step, 0>(identity, axis, outer, x, y);
    }
    return true;
}

template <typename T>
bool reduceWindowVectors(Reduction reduction, const WindowAxis& axis, Index outer, Index inner, const T* x, T* y) {
    // The copy tells the compiler that no store changes the geometry.
    const WindowAxis local = axis;
    return reduction == Reduction::Sum
               ? reduceWindowsBy<Arithmetic<T>::add>(T{0}, local, outer, inner, x, y)
               : reduceWindowsBy<firstGreatest<T>>(std::numeric_limits<T>::quiet_NaN(), local, outer, inner, x, y);
}

#else

template <typename T>
bool reduceWindowVectors(Reduction, const WindowAxis&, Index, Index, const T*, T*) {
    return false;
}

#endif
