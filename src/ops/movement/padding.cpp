// PADDING and PADDING1.
#include "ops/box.h"
#include "ops/fill/float_value.h"
#include "ops/movement/movement.h"
#include "ops/rules.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

void checkPadding1(const Padding1& op) {
    Dims sizes = op.InputTensor.sizes;
    requireDimensionCount(op.DimensionCount, sizes.size(), "the rank of InputTensor");
    requireScalarType("PaddingValueDataType", op.PaddingValueDataType, op.OutputTensor);
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        sizes[axis] += op.StartPadding[axis] + op.EndPadding[axis];
    }
    requireSizes(op.OutputTensor, sizes, "StartPadding + InputTensor.Sizes + EndPadding");
}

/// Continues the first `known` elements along an axis to its end.
void extend(const Tensor& lines, Index axis, Index known, PaddingMode mode, Scalar value) {
    const Index size = lines.size(axis);
    const auto append = [&](Index start, Index count, Index step) {
        count = std::min(count, size - known);
        if (count > 0) {
            simd::copy(lines.slice(axis, start, count, step), lines.slice(axis, known, count));
            known += count;
        }
    };
    switch (mode) {
    case PaddingMode::Constant:
        return simd::fill(lines.slice(axis, known, size - known), value);
    case PaddingMode::Edge:
        return append(known - 1, size, 0);
    case PaddingMode::Reflection:
        append(known - 2, known - 2, -1);
        break;
    case PaddingMode::Symmetric:
        append(known - 1, known, -1);
        break;
    case PaddingMode::Wrap:
        break;
    }
    // What is known is now one whole period, and each copy doubles it.
    while (known < size) {
        append(0, known, 1);
    }
}

void markPaddingUndefined(const Padding1& op, Index axis) {
    op.OutputTensor.slice(axis, 0, op.StartPadding[axis]).markAllUndefined();
    op.OutputTensor.reversed(axis).slice(axis, 0, op.EndPadding[axis]).markAllUndefined();
}

void padding1(const Padding1& op) {
    Box written{op.StartPadding, op.InputTensor.sizes};
    simd::copy(op.InputTensor, written.of(op.OutputTensor));
    for (Index axis = op.DimensionCount - 1; axis >= 0; --axis) {
        const Index size = op.InputTensor.size(axis);
        const Index before = op.StartPadding[axis];
        const Index after = op.EndPadding[axis];
        written.start[axis] = 0;
        written.sizes[axis] = before + size + after;
        const Tensor lines = written.of(op.OutputTensor);
        if (after > 0) {
            extend(lines.slice(axis, before, size + after), axis, size, op.PaddingMode, op.PaddingValue);
        }
        if (before > 0) {
            extend(lines.slice(axis, 0, before + size).reversed(axis), axis, size, op.PaddingMode, op.PaddingValue);
        }
        if (op.PaddingMode == PaddingMode::Reflection && size == 1) {
            markPaddingUndefined(op, axis);
        }
    }
}

Padding1 upgraded(const Padding& op) {
    const DataType type = op.OutputTensor.type;
    return {op.InputTensor,    op.OutputTensor, op.PaddingMode, type, Scalar::of(type, op.PaddingValue),
            op.DimensionCount, op.StartPadding, op.EndPadding};
}

void checkPadding(const Padding& op) {
    checkPadding1(upgraded(op));
}

void padding(const Padding& op) {
    const Padding1 newest = upgraded(op);
    padding1(newest);
    if (op.PaddingMode == PaddingMode::Constant && !convertsInRange(op.PaddingValue, op.OutputTensor.type)) {
        for (Index axis = 0; axis < op.DimensionCount; ++axis) {
            markPaddingUndefined(newest, axis);
        }
    }
}

} // namespace

void addPadding(Registry& registry) {
    registry.add<Padding>(checkPadding, padding);
    registry.add<Padding1>(checkPadding1, padding1);
}

} // namespace dmlref::ops
