#include "model/allowances.h"

namespace dmlref::model {

std::span<const char* const> allowanceNames() {
    static constexpr const char* names[] = {
        "operands=tf32x3",
        "operands=tf32",
        "operands=float16",
        "operands=bfloat16",
        "operands=float8-e4m3",
        "operands=float8-e5m2",
        "accumulator=float8-runs",
        "accumulator=float8-unit",
        "accumulator=float16",
        "accumulator=bfloat16",
        "partials=float16",
        "partials=bfloat16",
        "intermediates=float16",
        "intermediates=bfloat16",
        "steps=float16",
        "steps=bfloat16",
        "truncation",
        "winograd=2",
        "winograd=4",
        "winograd=6",
        "fft",
        "one-pass-variance",
        "tanh-gelu",
        "approximate-tanh",
        "approximate-exp",
        "approximate-division",
        "fixed-point-weights",
    };
    static_assert(std::size(names) == static_cast<std::size_t>(Allowance::FixedPointWeights) + 1);
    return names;
}

std::string Allowances::text() const {
    const bool isHalf = hasAll(halfPrecision);
    const Allowances rest = isHalf ? without(halfPrecision) : *this;
    std::string text = isHalf ? "half" : "";
    for (std::size_t i = 0; i < allowanceNames().size(); ++i) {
        if (rest.has(static_cast<Allowance>(i))) {
            text.append(text.empty() ? "" : ",").append(allowanceNames()[i]);
        }
    }
    return text.empty() ? "default" : text;
}

} // namespace dmlref::model
