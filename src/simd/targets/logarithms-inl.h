// Logarithms, and the functions that are built on them. Part of kernels.cpp.

template <typename T>
struct Logarithms {
    using V = Vector<T>;
    using A = Arithmetic<T>;
    using F = Functions<T>;
    using Limits = std::numeric_limits<T>;
    using Bits = hwy::MakeUnsigned<T>;

    /// x = (1 + excess) * 2^n, where 1 + excess is within a factor of sqrt(2) of 1. For a positive, normal x.
    static HWY_INLINE typename F::Exponential split(V x) {
        const Tag<T> d;
        const Tag<Bits> du;
        constexpr Bits unit = Bits{1} << F::fractionBits;
        constexpr Bits lowest = std::bit_cast<Bits>(static_cast<T>(std::numbers::sqrt2 / 2));
        const auto bits = hn::BitCast(du, x) + hn::Set(du, std::bit_cast<Bits>(T{1}) - lowest);
        const V exponent = hn::Or(hn::BitCast(d, hn::ShiftRight<F::fractionBits>(bits)), splat<T>(unit));
        const V fraction = hn::BitCast(d, hn::And(bits, hn::Set(du, unit - 1)) + hn::Set(du, lowest));
        return {fraction - splat<T>(1), exponent - splat<T>(unit + Limits::max_exponent - 1)};
    }

    /// With f the excess and s = f / (2 + f): ln(1 + f) = 2 atanh(s), and 2 s = f - s f.
    static HWY_INLINE V logOf(const typename F::Exponential& x) {
        const V s = x.excess / (x.excess + splat<T>(2));
        const V square = s * s;
        const V deficit = hn::NegMulAdd(square, F::polynomial(square, Polynomials<T>::log), x.excess);
        return hn::MulAdd(x.n, splat<T>(std::numbers::ln2), hn::NegMulAdd(s, deficit, x.excess));
    }

    /// The logarithm of x, where `ordinary` is right for a positive, finite x.
    static HWY_INLINE V withSpecialValues(V x, V ordinary) {
        const V infinity = splat<T>(Limits::infinity());
        const V notPositive = hn::IfThenElse(x == splat<T>(0), hn::Neg(infinity), splat<T>(Limits::quiet_NaN()));
        return hn::IfThenElse(x > splat<T>(0), hn::IfThenElse(x < infinity, ordinary, infinity), notPositive);
    }

    static HWY_INLINE V log(V x) {
        const auto isTiny = x < splat<T>(Limits::min());
        if (hn::AllTrue(Tag<T>(), hn::AndNot(isTiny, x < splat<T>(Limits::infinity())))) {
            return logOf(split(x));
        }
        auto parts = split(hn::IfThenElse(isTiny, x * splat<T>(0x1p60), x));
        parts.n = parts.n - hn::IfThenElseZero(isTiny, splat<T>(60));
        return withSpecialValues(x, logOf(parts));
    }

    /// ln(1 + x), for a finite x >= 0.
    static HWY_INLINE V log1p(V x) {
        const V sum = x + splat<T>(1);
        auto parts = split(sum);
        const V roundedAway = x - (sum - splat<T>(1));
        parts.excess = parts.excess + F::scaled(roundedAway, hn::Neg(parts.n));
        return logOf(parts);
    }

    static HWY_INLINE V softplus(V x) { return A::greater(x, splat<T>(0)) + log1p(F::exp(hn::Neg(hn::Abs(x)))); }

    /// ln(1 + excess), or for a huge x, where the excess is about 2 x but may have overflowed, ln(2 x).
    static HWY_INLINE V inverseHyperbolic(V x, V excess) {
        const auto isHuge = x > splat<T>(0x1p60);
        const V result = log1p(hn::IfThenElse(isHuge, x, excess));
        const V finite = result + hn::IfThenElseZero(isHuge, splat<T>(std::numbers::ln2));
        return hn::IfThenElse(x < splat<T>(Limits::infinity()), finite, x);
    }

    static HWY_INLINE V asinh(V x) {
        const V a = hn::Abs(x);
        const V one = splat<T>(1);
        return hn::CopySign(inverseHyperbolic(a, a + a * a / (one + hn::Sqrt(hn::MulAdd(a, a, one)))), x);
    }

    static HWY_INLINE V acosh(V x) {
        const V t = x - splat<T>(1);
        const V result = inverseHyperbolic(x, t + hn::Sqrt(t * (x + splat<T>(1))));
        return hn::IfThenElse(t >= splat<T>(0), result, splat<T>(Limits::quiet_NaN()));
    }

    static HWY_INLINE V atanh(V x) {
        const V a = hn::Abs(x);
        const V excess = (a + a) / (splat<T>(1) - a);
        return hn::CopySign(withSpecialValues(excess + splat<T>(1), splat<T>(0.5) * log1p(excess)), x);
    }
};

/// Small whole exponents are taken by multiplying, and 1/2 by a root. That is quick, and exact where it can be.
struct Powers {
    using V = Vector<double>;
    using F = Functions<double>;
    static constexpr int wholeBits = 4;

    /// For a whole n from 0 to 2^wholeBits - 1.
    static HWY_INLINE V multiplied(V x, V n) {
        const Tag<std::uint64_t> du;
        const auto bits = hn::BitCast(du, n + splat<double>(0x1p52));
        V result = splat<double>(1);
        for (int bit = 0; bit < wholeBits; ++bit, x = x * x) {
            const auto isSet = hn::RebindMask(Tag<double>(), hn::TestBit(bits, hn::Set(du, 1U << bit)));
            result = hn::IfThenElse(isSet, result * x, result);
        }
        return result;
    }

    static HWY_INLINE V root(V x) {
        return hn::IfThenElse(hn::IsInf(x), hn::Abs(x), hn::Sqrt(x) + splat<double>(0)); // the sum turns -0 into 0
    }

    static HWY_INLINE V byLogarithm(V x, V y, V whole) {
        const V one = splat<double>(1);
        const V a = hn::Abs(x);
        const V magnitude = F::exp(y * Logarithms<double>::log(a));
        if (hn::AllTrue(Tag<double>(), hn::And(x > splat<double>(0), hn::IsFinite(y)))) {
            return magnitude;
        }
        const V half = whole * splat<double>(0.5);
        const auto isOdd = hn::AndNot(F::roundToEven(half) == half, whole == y);
        const auto isComplex = hn::AndNot(whole == y, hn::And(x < splat<double>(0), hn::IsFinite(x)));
        const auto isOne = hn::Or(x == one, hn::And(a == one, hn::IsInf(y)));
        const V real = hn::IfThenElse(isOdd, hn::CopySign(magnitude, x), hn::IfThenElse(isOne, one, magnitude));
        return hn::IfThenElse(isComplex, splat<double>(std::numeric_limits<double>::quiet_NaN()), real);
    }

    static HWY_INLINE V power(V x, V y) {
        const Tag<double> d;
        const V whole = F::roundToEven(y);
        const auto isMultiplied = hn::And(whole == y, hn::Abs(y) < splat<double>(1 << wholeBits));
        const auto isRoot = y == splat<double>(0.5);
        V result = hn::AllTrue(d, hn::Or(isMultiplied, isRoot)) ? x : byLogarithm(x, y, whole);
        if (!hn::AllFalse(d, isRoot)) {
            result = hn::IfThenElse(isRoot, root(x), result);
        }
        if (!hn::AllFalse(d, isMultiplied)) {
            V product = multiplied(x, hn::Abs(y));
            if (const auto isNegative = y < splat<double>(0); !hn::AllFalse(d, isNegative)) {
                product = hn::IfThenElse(isNegative, splat<double>(1) / product, product);
            }
            result = hn::IfThenElse(isMultiplied, product, result);
        }
        return result;
    }
};

void raiseBlock(Block<double> x, BlockOrValue<double> exponent) {
    transform<Powers::power>(x, x, Stream<double>(exponent));
}
