#include "simd/grouped.h"

#include "simd/targets/kernels.h"

namespace dmlref::simd {

template <std::floating_point T>
void rescale(const Grouped<T>& x, Operand<T> shift, Operand<T> scale, Operand<T> bias, Lines<float> target) {
    kernelsFor<T>().grouped.rescale(x, shift, scale, bias, target);
}

template <std::floating_point T>
void expOfExcess(const Grouped<T>& x, Operand<T> shift) {
    kernelsFor<T>().grouped.expOfExcess(x, shift);
}

template <ComputeType T>
void accumulate(Reduction reduction, const Grouped<T>& x, Block<T> totals) {
    if constexpr (std::is_floating_point_v<T>) {
        kernelsFor<T>().grouped.accumulate(reduction, x, totals);
    } else {
        for (Index line = 0; line < x.lineCount; ++line) {
            if (x.linesAreGroups) {
                combine(joinOf(reduction), totals.part(line, 1), reduce(reduction, x.line(line)));
            } else {
                combine(joinOf(reduction), totals, x.line(line));
            }
        }
    }
}

template <std::floating_point T>
void accumulateSquares(const Grouped<T>& x, Operand<T> shift, Block<T> totals) {
    kernelsFor<T>().grouped.accumulateSquares(x, shift, totals);
}

template void rescale(const Grouped<double>&, Operand<double>, Operand<double>, Operand<double>, Lines<float>);
template void rescale(const Grouped<float>&, Operand<float>, Operand<float>, Operand<float>, Lines<float>);
template void expOfExcess(const Grouped<double>&, Operand<double>);
template void expOfExcess(const Grouped<float>&, Operand<float>);
template void accumulate(Reduction, const Grouped<double>&, Block<double>);
template void accumulate(Reduction, const Grouped<float>&, Block<float>);
template void accumulate(Reduction, const Grouped<std::int64_t>&, Block<std::int64_t>);
template void accumulate(Reduction, const Grouped<std::uint64_t>&, Block<std::uint64_t>);
template void accumulateSquares(const Grouped<double>&, Operand<double>, Block<double>);
template void accumulateSquares(const Grouped<float>&, Operand<float>, Block<float>);

} // namespace dmlref::simd
