#include "ops/reduction/integer_rows.h"

#include "core/parallel.h"
#include "ops/box.h"
#include "ops/exact_type.h"
#include "ops/reduction/groups.h"
#include "simd/lanes.h"

#include <functional>
#include <limits>

namespace dmlref::ops {
namespace {

constexpr Index rowBytes = 128;

/// Output = join(term(x[0]), term(x[1]), ...)
template <typename T, typename Term, typename Join>
void foldRows(const Arranged& input, const Tensor& output, T identity, Term term, Join join) {
    constexpr Index lanes = rowBytes / sizeof(T);
    const Index length = input.positions.count();
    parallelForEach(input.groups.count(), length, [&](Index group) {
        const T* x = reinterpret_cast<const T*>(input.groups.data) + offsetAt(input.groups, group);
        T total = identity;
        simd::vectorized([&] {
            const auto partials = simd::foldLanesHere<lanes>(
                length, identity, [=](T partial, Index i) -> T { return join(partial, term(x[i])); });
            T joined = identity;
            for (const T partial : partials) {
                joined = join(joined, partial);
            }
            total = joined;
        });
        output.store(offsetAt(output, group), static_cast<std::uint64_t>(total));
    });
}

/// `Bits` is unsigned, so arithmetic wraps.
template <typename Bits>
void reduceAs(const Reduce& op, const Arranged& input, const Tensor& output) {
    using enum ReduceFunction;
    using Signed = std::make_signed_t<Bits>;
    const auto same = [](auto x) { return x; };
    const auto extreme = [&]<typename T>(T) {
        op.Function == Max
            ? foldRows<T>(input, output, std::numeric_limits<T>::min(), same, [](T a, T b) { return a > b ? a : b; })
            : foldRows<T>(input, output, std::numeric_limits<T>::max(), same, [](T a, T b) { return a < b ? a : b; });
    };
    const bool isSigned = isSignedInteger(op.InputTensor.type);
    if (op.Function == Max || op.Function == Min) {
        isSigned ? extreme(Signed{}) : extreme(Bits{});
    } else if constexpr (sizeof(Bits) >= 4) {
        const auto magnitude = [](Bits x) { return hasSignBit(x) ? 0 - x : x; };
        const auto square = [](Bits x) { return x * x; };
        op.Function == Multiply        ? foldRows<Bits>(input, output, 1, same, std::multiplies())
        : op.Function == SumSquare     ? foldRows<Bits>(input, output, 0, square, std::plus())
        : op.Function == L1&& isSigned ? foldRows<Bits>(input, output, 0, magnitude, std::plus())
                                       : foldRows<Bits>(input, output, 0, same, std::plus());
    }
}

} // namespace

bool reduceIntegerRows(const Reduce& op) {
    const Tensor& x = op.InputTensor;
    const Arranged input = Groups(x.sizes, op.Axes, Passes::One).arranged(x);
    const bool isShared = input.groups.count() >= 4 * currentSettings().threads;
    if (isFloat(x.type) || input.positions.rank() != 1 || input.positions.stride(0) != 1 || !isShared ||
        bytesOf(x.type, input.positions.count()) < 2 * rowBytes) {
        return false;
    }
    withBitsType([&]<typename Bits>(Bits) { reduceAs<Bits>(op, input, op.OutputTensor.merged()); }, x);
    return true;
}

} // namespace dmlref::ops
