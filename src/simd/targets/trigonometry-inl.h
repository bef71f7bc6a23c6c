// The trigonometric functions and their inverses. Part of kernels.cpp.

/// Has the C library compute the lanes that a vector formula does not hold for.
template <typename T>
HWY_NOINLINE void recomputeLanes(T (*function)(T, T), const T* isUnusual, const T* x, const T* y, T* results) {
    for (Index lane = 0; lane < lanesOf<T>; ++lane) {
        if (isUnusual[lane] != 0) {
            results[lane] = function(x[lane], y[lane]);
        }
    }
}

template <typename T>
struct Trigonometry {
    using V = Vector<T>;
    using F = Functions<T>;
    using Mask = hn::Mask<Tag<T>>;

    static HWY_INLINE V except(Mask isUnusual, T (*function)(T, T), V x, V y, V usual) {
        const Tag<T> d;
        if (HWY_LIKELY(hn::AllFalse(d, isUnusual))) {
            return usual;
        }
        T lanes[4][lanesOf<T>];
        hn::StoreU(hn::IfThenElseZero(isUnusual, splat<T>(1)), d, lanes[0]);
        hn::StoreU(x, d, lanes[1]);
        hn::StoreU(y, d, lanes[2]);
        hn::StoreU(usual, d, lanes[3]);
        recomputeLanes(function, lanes[0], lanes[1], lanes[2], lanes[3]);
        return hn::LoadU(d, lanes[3]);
    }

    /// Up to here, the multiples of the parts of pi / 2 are exact.
    static HWY_INLINE Mask isFar(V x) { return hn::Abs(x) > splat<T>(F::isDouble ? 1.6e6 : 6400); }

    /// sin(x + quarterTurns * pi / 2) = (-1)^n sin(r), where r = x - (2 n - quarterTurns) * pi / 2
    template <int quarterTurns>
    static HWY_INLINE V sine(V x) {
        const V rounder = splat<T>(F::rounder); // even, so that the last bit of a sum with it is that of n
        const V inversePi = splat<T>(std::numbers::inv_pi);
        const V shifted =
            quarterTurns == 0 ? hn::MulAdd(x, inversePi, rounder) : hn::MulAdd(x, inversePi, splat<T>(0.5)) + rounder;
        const V multiple = hn::MulAdd(shifted - rounder, splat<T>(2), splat<T>(-quarterTurns));
        V r = x;
#pragma GCC unroll 4
        for (const T part : Polynomials<T>::halfPi) {
            r = hn::NegMulAdd(multiple, splat<T>(part), r);
        }
        const V square = r * r;
        const V magnitude = r * hn::MulAdd(square, F::polynomial(square, Polynomials<T>::sin), splat<T>(1));
        const auto parity = hn::ShiftLeft<8 * sizeof(T) - 1>(hn::BitCast(Tag<hwy::MakeUnsigned<T>>(), shifted));
        return hn::Xor(magnitude, hn::BitCast(Tag<T>(), parity));
    }

    static T plainSin(T x, T) {
        return std::sin(x);
    }
    static T plainCos(T x, T) {
        return std::cos(x);
    }
    static T plainTan(T x, T) {
        return std::tan(x);
    }
    static T plainAtan2(T y, T x) {
        return std::atan2(y, x);
    }

    /// Rounding errors would take some sines past 1.
    static HWY_INLINE V withinOne(V x) {
        return Arithmetic<T>::greater(Arithmetic<T>::lesser(x, splat<T>(1)), splat<T>(-1));
    }

    static HWY_INLINE V sin(V x) {
        return except(isFar(x), plainSin, x, x, withinOne(sine<0>(x)));
    }
    static HWY_INLINE V cos(V x) {
        const Mask roundsToOne = hn::Abs(x) < splat<T>(F::isDouble ? 0x1p-27 : 0x1p-12);
        return except(isFar(x), plainCos, x, x, hn::IfThenElse(roundsToOne, splat<T>(1), withinOne(sine<1>(x))));
    }
    static HWY_INLINE V tan(V x) {
        return except(isFar(x), plainTan, x, x, sine<0>(x) / sine<1>(x));
    }

    /// The angle of (x, y), neither of them negative: the nearest multiple of pi / 4, plus an arc tangent.
    static HWY_INLINE V firstQuadrant(V y, V x) {
        const V slope = splat<T>(std::numbers::sqrt2 - 1);
        const Mask isLow = y <= x * slope;
        const Mask isHigh = x < y * slope;
        const V t = hn::IfThenElse(isLow, y, hn::IfThenElse(isHigh, hn::Neg(x), y - x)) /
                    hn::IfThenElse(isLow, x, hn::IfThenElse(isHigh, y, y + x));
        const V base = hn::IfThenZeroElse(
            isLow, hn::IfThenElse(isHigh, splat<T>(std::numbers::pi / 2), splat<T>(std::numbers::pi / 4)));
        const V square = t * t;
        return base + hn::MulAdd(t * square, F::polynomial(square, Polynomials<T>::atan), t);
    }

    /// For y >= 0, and not at the origin.
    static HWY_INLINE V upperHalf(V y, V x) {
        const V angle = firstQuadrant(y, hn::Abs(x));
        return hn::IfThenElse(x < splat<T>(0), splat<T>(std::numbers::pi) - angle, angle);
    }

    static HWY_INLINE V otherLeg(V x) {
        return hn::Sqrt((splat<T>(1) - x) * (splat<T>(1) + x));
    }

    static HWY_INLINE V atan(V x) {
        return hn::CopySign(firstQuadrant(hn::Abs(x), splat<T>(1)), x);
    }
    static HWY_INLINE V asin(V x) {
        return hn::CopySign(firstQuadrant(hn::Abs(x), otherLeg(x)), x);
    }
    static HWY_INLINE V acos(V x) {
        return upperHalf(otherLeg(x), x);
    }

    static HWY_INLINE V atan2(V y, V x) {
        const V size = hn::Abs(y) + hn::Abs(x);
        const Mask isExtreme = hn::Or(size<splat<T>(0x1p-100), size> splat<T>(0x1p100));
        return except(isExtreme, plainAtan2, y, x, hn::CopySign(upperHalf(hn::Abs(y), x), y));
    }
};

template <typename T>
void anglesOfBlocks(Block<T> y, Block<T> x) {
    transform<Trigonometry<T>::atan2>(y, y, x);
}
