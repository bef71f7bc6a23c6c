// Which vector function a Unary names. Part of kernels.cpp.

/// The partial last vector goes through the same loop as the others, so that each function is compiled once.
template <auto function, typename T>
HWY_NOINLINE void applyToVectors(T* results, const T* values, Index count) {
    const Tag<T> d;
    for (Index i = 0; i < count; i += lanesOf<T>) {
        hn::StoreU(function(hn::LoadU(d, values + i)), d, results + i);
    }
}

template <typename T>
auto loopOf(Unary function) -> void (*)(T*, const T*, Index) {
    using F = Functions<T>;
    using L = Logarithms<T>;
    using G = Trigonometry<T>;
    switch (function) {
    case Unary::Abs:
        return applyToVectors<F::abs, T>;
    case Unary::Sqrt:
        return applyToVectors<F::sqrt, T>;
    case Unary::Reciprocal:
        return applyToVectors<F::reciprocal, T>;
    case Unary::Floor:
        return applyToVectors<F::floor, T>;
    case Unary::Ceil:
        return applyToVectors<F::ceil, T>;
    case Unary::Truncate:
        return applyToVectors<F::truncate, T>;
    case Unary::RoundToEven:
        return applyToVectors<F::roundToEven, T>;
    case Unary::RoundHalfAway:
        return applyToVectors<F::roundHalfAway, T>;
    case Unary::Exp:
        return applyToVectors<F::exp, T>;
    case Unary::Expm1:
        return applyToVectors<F::expm1, T>;
    case Unary::Sinh:
        return applyToVectors<F::sinh, T>;
    case Unary::Cosh:
        return applyToVectors<F::cosh, T>;
    case Unary::Tanh:
        return applyToVectors<F::tanh, T>;
    case Unary::Sigmoid:
        return applyToVectors<F::sigmoid, T>;
    case Unary::Erf:
        return applyToVectors<F::erf, T>;
    case Unary::Gelu:
        return applyToVectors<F::gelu, T>;
    case Unary::Log:
        return applyToVectors<L::log, T>;
    case Unary::Asinh:
        return applyToVectors<L::asinh, T>;
    case Unary::Acosh:
        return applyToVectors<L::acosh, T>;
    case Unary::Atanh:
        return applyToVectors<L::atanh, T>;
    case Unary::Softplus:
        return applyToVectors<L::softplus, T>;
    case Unary::Sin:
        return applyToVectors<G::sin, T>;
    case Unary::Cos:
        return applyToVectors<G::cos, T>;
    case Unary::Tan:
        return applyToVectors<G::tan, T>;
    case Unary::Asin:
        return applyToVectors<G::asin, T>;
    case Unary::Acos:
        return applyToVectors<G::acos, T>;
    case Unary::Atan:
        return applyToVectors<G::atan, T>;
    }
    throw std::logic_error("no such function");
}

template <typename T>
void applyToBlock(Unary function, Block<T> result, Block<T> x) {
    const auto loop = loopOf<T>(function);
    const Index rest = x.size() % lanesOf<T>;
    const Index whole = x.size() - rest;
    loop(result.data(), x.data(), whole);
    if (rest > 0) {
        T last[lanesOf<T>];
        hn::StoreU(loadFirst(Tag<T>(), &x[whole], rest), Tag<T>(), last);
        loop(last, last, lanesOf<T>);
        storeFirst(hn::LoadU(Tag<T>(), last), Tag<T>(), &result[whole], rest);
    }
}
