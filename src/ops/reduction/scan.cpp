// CUMULATIVE_SUMMATION and CUMULATIVE_PRODUCT.
#include "ops/reduction/family.h"
#include "ops/reduction/group_tile.h"
#include "ops/rules.h"

#include <functional>
#include <utility>

namespace dmlref::ops {
namespace {

template <typename Desc>
void check(const Desc& op) {
    requireAxis("Axis", op.Axis, op.InputTensor);
}

template <ComputeType T, typename Desc, typename Operation>
void scanAs(const Desc& op, bool isExclusive, Operation operation, T identity) {
    const Groups groups(op.InputTensor, Dims{op.Axis}, Passes::One);
    const auto inScanOrder = [&](const Tensor& tensor) {
        return groups.arranged(op.AxisDirection == AxisDirection::Decreasing ? tensor.reversed(op.Axis) : tensor);
    };
    const Arranged source = inScanOrder(op.InputTensor);
    const Arranged target = inScanOrder(op.OutputTensor);
    groups.parallelForBatches([&](Index begin, Index end) {
        GroupTile<T> tile(groups);
        const simd::Scratch<T> running(groups.tileWidth());
        for (Index batch = begin; batch < end; ++batch) {
            simd::assign(running, identity);
            for (Index position = 0; position < groups.length(); position += groups.tileLength()) {
                tile.moveTo(groups.batch(batch), position);
                tile.read(source);
                if (isExclusive) {
                    tile.carry(running, [=](T before, T& value, Index, Index) {
                        return operation(before, std::exchange(value, before));
                    });
                } else {
                    tile.carry(running,
                               [=](T before, T& value, Index, Index) { return value = operation(before, value); });
                }
                tile.write(target);
            }
        }
    });
}

/// Floats run in double in every mode, which costs a serial loop nothing. Unsigned arithmetic gives signed integers
/// the right low bits too.
template <typename Desc, typename Operation>
void scan(const Desc& op, bool isExclusive, Operation operation, int identity) {
    if (isFloat(op.InputTensor.type)) {
        scanAs<double>(op, isExclusive, operation, identity);
    } else {
        scanAs<std::uint64_t>(op, isExclusive, operation, identity);
    }
}

void cumulativeSum(const CumulativeSummation& op) {
    scan(op, op.HasExclusiveSum, std::plus(), 0);
}

void cumulativeProduct(const CumulativeProduct& op) {
    scan(op, op.HasExclusiveProduct, std::multiplies(), 1);
}

} // namespace

void addScanOperators(Registry& registry) {
    registry.add<CumulativeSummation>(check, cumulativeSum);
    registry.add<CumulativeProduct>(check, cumulativeProduct);
}

} // namespace dmlref::ops
