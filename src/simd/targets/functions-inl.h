// Exponentials and roundings that hold for every input, which Highway's own do not. Part of kernels.cpp.

template <typename T>
struct Functions {
    using V = Vector<T>;
    using A = Arithmetic<T>;
    using Limits = std::numeric_limits<T>;
    static constexpr bool isDouble = std::is_same_v<T, double>;
    static constexpr int fractionBits = Limits::digits - 1;

    /// Even and odd powers are summed apart, which halves the chain of dependent operations.
    template <std::size_t count>
    static HWY_INLINE V polynomial(V x, const T (&coefficients)[count]) {
        const V square = hn::Mul(x, x);
        V sums[2];
#pragma GCC unroll 32
        for (std::size_t term = 0; term < count; ++term) {
            const std::size_t power = count - 1 - term;
            const V coefficient = splat<T>(coefficients[power]);
            sums[power % 2] = term < 2 ? coefficient : hn::MulAdd(sums[power % 2], square, coefficient);
        }
        return hn::MulAdd(sums[1], x, sums[0]);
    }

    /// Adding this rounds to a whole number n, and leaves n plus twice the exponent bias in the low bits.
    static constexpr double rounder = 1.5 * (1ULL << fractionBits) + 2 * (Limits::max_exponent - 1);

    /// x * 2^n for a whole n, with one rounding.
    static HWY_INLINE V scaled(V x, V n) {
#if HWY_TARGET == HWY_AVX3
        if constexpr (isDouble) {
            return V{_mm512_scalef_pd(x.raw, n.raw)};
        } else {
            return V{_mm512_scalef_ps(x.raw, n.raw)};
        }
#else
        // Two powers of two reach the subnormals and infinity.
        const Tag<T> d;
        const auto exponents = hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), hn::Add(n, splat<T>(rounder)));
        const auto half = hn::ShiftRight<1>(exponents);
        return hn::Mul(hn::Mul(x, hn::BitCast(d, hn::ShiftLeft<fractionBits>(half))),
                       hn::BitCast(d, hn::ShiftLeft<fractionBits>(hn::Sub(exponents, half))));
#endif
    }

    /// e^x = (1 + excess) * 2^n
    struct Exponential {
        V excess;
        V n;
    };

    /// e^x / 2^n - 1, for the whole n that is nearest to x / ln(2)
    static HWY_INLINE V excessOver(V x, V n) {
        constexpr double ln2High = isDouble ? 0x1.62e42feep-1 : 0x1.62e4p-1;
        constexpr double ln2Low = isDouble ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20;
        const V r = hn::NegMulAdd(n, splat<T>(ln2Low), hn::NegMulAdd(n, splat<T>(ln2High), x));
        return hn::MulAdd(polynomial(r, Polynomials<T>::exp), hn::Mul(r, r), r);
    }

    static HWY_INLINE Exponential exponential(V x) {
        constexpr double reach = isDouble ? 760 : 110;
        x = A::lesser(A::greater(x, splat<T>(-reach)), splat<T>(reach));
        const V n = hn::Sub(hn::MulAdd(x, splat<T>(std::numbers::log2e), splat<T>(rounder)), splat<T>(rounder));
        return {excessOver(x, n), n};
    }

    static HWY_INLINE V valueOf(const Exponential& e) {
        return scaled(hn::Add(e.excess, splat<T>(1)), e.n);
    }

    static HWY_INLINE V exp(V x) {
        // Where the result is normal, n can be added to its exponent. That gives the same bits as `scaled`.
        if (HWY_TARGET == HWY_AVX2 && HWY_LIKELY(hn::AllTrue(Tag<T>(), hn::Abs(x) < splat<T>(isDouble ? 700 : 86)))) {
            const hn::RebindToUnsigned<Tag<T>> du;
            const V unbiased = splat<T>(1.5 * (1ULL << fractionBits));
            const V shifted = hn::MulAdd(x, splat<T>(std::numbers::log2e), unbiased);
            const V fraction = excessOver(x, shifted - unbiased) + splat<T>(1);
            return hn::BitCast(Tag<T>(),
                               hn::BitCast(du, fraction) + hn::ShiftLeft<fractionBits>(hn::BitCast(du, shifted)));
        }
        return valueOf(exponential(x));
    }

    /// Without overflow only below about half of exp's range.
    static HWY_INLINE V lessOne(const Exponential& e) {
        const V scale = scaled(splat<T>(1), e.n);
        return hn::MulAdd(e.excess, scale, hn::Sub(scale, splat<T>(1)));
    }

    static HWY_INLINE V expm1(V x) {
        const Exponential e = exponential(x);
        return hn::CopySign(hn::IfThenElse(hn::Gt(x, splat<T>(40)), valueOf(e), lessOne(e)), x);
    }

    static HWY_INLINE V tanh(V x) {
        const V e = lessOne(exponential(hn::Mul(A::lesser(hn::Abs(x), splat<T>(20)), splat<T>(-2))));
        return hn::CopySign(hn::Div(e, hn::Add(e, splat<T>(2))), x);
    }

    /// e^x / 2, which is finite a little further than e^x.
    static HWY_INLINE V halfOf(const Exponential& e) {
        return valueOf({e.excess, e.n - splat<T>(1)});
    }

    static HWY_INLINE V cosh(V x) {
        const V half = halfOf(exponential(hn::Abs(x)));
        return half + splat<T>(0.25) / half;
    }

    static HWY_INLINE V sinh(V x) {
        const Exponential e = exponential(hn::Abs(x));
        const V half = halfOf(e);
        const V moderate = lessOne(e) * (splat<T>(0.5) + splat<T>(0.25) / half);
        return hn::CopySign(hn::IfThenElse(hn::Abs(x) > splat<T>(40), half, moderate), x);
    }

    static HWY_INLINE V sigmoid(V x) {
        const V e = exp(hn::Neg(hn::Abs(x)));
        return hn::Div(hn::IfThenElse(hn::Lt(x, splat<T>(0)), e, splat<T>(1)), hn::Add(e, splat<T>(1)));
    }

    /// erfc(z * factor) for z >= 0. The square of the factor is given apart, as it may be exact when the factor is not.
    static HWY_INLINE V erfc(V z, double factor, double factorSquared) {
        const V t = hn::Div(splat<T>(1), hn::MulAdd(z, splat<T>(factor / 4), splat<T>(1)));
        const V gaussian = exp(hn::Mul(hn::Mul(z, splat<T>(-factorSquared)), z));
        return hn::Mul(hn::Mul(polynomial(hn::Sub(t, splat<T>(0.5)), Polynomials<T>::erfc), t), gaussian);
    }

    static HWY_INLINE V erf(V x) {
        const V z = A::lesser(hn::Abs(x), splat<T>(6));
        const V nearZero = hn::Mul(z, polynomial(hn::Mul(z, z), Polynomials<T>::erf));
        return hn::CopySign(hn::IfThenElse(hn::Lt(z, splat<T>(1)), nearZero, hn::Sub(splat<T>(1), erfc(z, 1, 1))), x);
    }

    static HWY_INLINE V gelu(V x) {
        const V tail = hn::Mul(erfc(hn::Abs(x), 1 / std::numbers::sqrt2, 0.5), splat<T>(0.5));
        return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat<T>(0)), tail, hn::Sub(splat<T>(1), tail)));
    }

    static HWY_INLINE V abs(V x) {
        return hn::Abs(x);
    }
    static HWY_INLINE V sqrt(V x) {
        return hn::Sqrt(x);
    }
    static HWY_INLINE V reciprocal(V x) {
        return splat<T>(1) / x;
    }

    // Written out, because Highway's scalar target loses the sign of zero and misrounds values just below a half.
    static HWY_INLINE V roundToEven(V x) {
        if constexpr (A::isX86) {
            return hn::Round(x);
        }
        const V big = splat<T>(static_cast<double>(1ULL << fractionBits));
        const V rounded = hn::Sub(hn::Add(hn::Abs(x), big), big);
        return hn::IfThenElse(hn::Lt(hn::Abs(x), big), hn::CopySign(rounded, x), x);
    }
    static HWY_INLINE V floor(V x) {
        if constexpr (A::isX86) {
            return hn::Floor(x);
        }
        const V rounded = roundToEven(x);
        return hn::IfThenElse(hn::Gt(rounded, x), hn::Sub(rounded, splat<T>(1)), rounded);
    }
    static HWY_INLINE V ceil(V x) {
        return hn::Neg(floor(hn::Neg(x)));
    }
    static HWY_INLINE V truncate(V x) {
        return hn::CopySign(floor(hn::Abs(x)), x);
    }
    static HWY_INLINE V roundHalfAway(V x) {
        const V whole = floor(hn::Abs(x));
        return hn::CopySign(hn::IfThenElse(hn::Abs(x) - whole >= splat<T>(0.5), whole + splat<T>(1), whole), x);
    }
};
