// SLICE, SLICE1, SLICE_GRAD, SPLIT and JOIN.
#include "ops/movement/movement.h"
#include "ops/rules.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

void checkSlice(const Slice& op) {
    const Tensor& input = op.InputTensor;
    requireDimensionCount(op.DimensionCount, input.rank(), "the rank of InputTensor");
    requireSizes(op.OutputTensor, op.Sizes, "the field Sizes");
    for (Index axis = 0; axis < input.rank(); ++axis) {
        const Index room = input.size(axis) - 1 - op.Offsets[axis];
        require(room >= 0 && (op.Strides[axis] == 0 || op.Sizes[axis] - 1 <= room / op.Strides[axis]), "Offsets",
                Dims(op.Offsets),
                "Offsets + (Sizes - 1) * Strides must be below InputTensor.Sizes, which is {}; Sizes is {} and Strides "
                "is {}",
                input.sizes, Dims(op.Sizes), Dims(op.Strides));
    }
}

void slice(const Slice& op) {
    Tensor window = op.InputTensor;
    for (Index axis = 0; axis < window.rank(); ++axis) {
        window = window.slice(axis, op.Offsets[axis], op.Sizes[axis], op.Strides[axis]);
    }
    simd::copy(window, op.OutputTensor);
}

/// The fields that SLICE1 and SLICE_GRAD share.
struct SliceWindow {
    std::span<const Index> offsets;
    std::span<const Index> sizes;
    std::span<const Index> strides;

    void check(const Tensor& whole, const Tensor& part) const {
        requireDimensionCount(std::ssize(offsets), whole.rank(), "the tensors' rank");
        requirePositive("InputWindowSizes", sizes);
        Dims most;
        for (Index axis = 0; axis < whole.rank(); ++axis) {
            require(strides[axis] != 0, "InputWindowStrides", Dims(strides), "none may be 0");
            require(offsets[axis] + sizes[axis] <= whole.size(axis), "InputWindowSizes", Dims(sizes),
                    "with InputWindowOffsets {}, the window must lie within {}.Sizes, which is {}", Dims(offsets),
                    whole.name, whole.sizes);
            most.append(ceilDivide(sizes[axis], std::abs(strides[axis])));
        }
        for (Index axis = 0; axis < whole.rank(); ++axis) {
            requireOfSizes(part.size(axis) <= most[axis], part,
                           "it must be at most ceil(InputWindowSizes / |InputWindowStrides|), which is {}", most);
        }
    }

    /// The elements of `whole` that correspond to those of `part`.
    Tensor of(Tensor whole, const Tensor& part) const {
        for (Index axis = 0; axis < whole.rank(); ++axis) {
            const Index first = strides[axis] > 0 ? offsets[axis] : offsets[axis] + sizes[axis] - 1;
            whole = whole.slice(axis, first, part.size(axis), strides[axis]);
        }
        return whole;
    }
};

template <typename Desc>
SliceWindow windowOf(const Desc& op) {
    return {op.InputWindowOffsets, op.InputWindowSizes, op.InputWindowStrides};
}

void checkSlice1(const Slice1& op) {
    windowOf(op).check(op.InputTensor, op.OutputTensor);
}

void slice1(const Slice1& op) {
    simd::copy(windowOf(op).of(op.InputTensor, op.OutputTensor), op.OutputTensor);
}

void checkSliceGrad(const SliceGrad& op) {
    windowOf(op).check(op.OutputGradientTensor, op.InputGradientTensor);
}

void sliceGrad(const SliceGrad& op) {
    simd::fill(op.OutputGradientTensor, {op.OutputGradientTensor.type, 0});
    simd::copy(op.InputGradientTensor, windowOf(op).of(op.OutputGradientTensor, op.InputGradientTensor));
}

void checkPieces(const char* countField, const std::vector<Tensor>& pieces, const Tensor& whole, Index axis) {
    require(!pieces.empty(), countField, 0, "it must be at least 1");
    requireAxis("Axis", axis, whole);
    Index total = 0;
    for (const Tensor& piece : pieces) {
        requireOfSizes(piece.sizes.with(axis, whole.size(axis)) == whole.sizes, piece,
                       "except along Axis {} it must equal {}.Sizes, which is {}", axis, whole.name, whole.sizes);
        total = checkedAdd(total, piece.size(axis));
    }
    requireOfSizes(total == whole.size(axis), whole,
                   "along Axis {} it must be the sum of the pieces' sizes, which is {}", axis, total);
}

void checkSplit(const Split& op) {
    checkPieces("OutputCount", op.OutputTensors, op.InputTensor, op.Axis);
}

void split(const Split& op) {
    Index start = 0;
    for (const Tensor& piece : op.OutputTensors) {
        simd::copy(op.InputTensor.slice(op.Axis, start, piece.size(op.Axis)), piece);
        start += piece.size(op.Axis);
    }
}

void checkJoin(const Join& op) {
    checkPieces("InputCount", op.InputTensors, op.OutputTensor, op.Axis);
}

void join(const Join& op) {
    Index start = 0;
    for (const Tensor& piece : op.InputTensors) {
        simd::copy(piece, op.OutputTensor.slice(op.Axis, start, piece.size(op.Axis)));
        start += piece.size(op.Axis);
    }
}

} // namespace

void addSlicing(Registry& registry) {
    registry.add<Slice>(checkSlice, slice);
    registry.add<Slice1>(checkSlice1, slice1);
    registry.add<SliceGrad>(checkSliceGrad, sliceGrad);
    registry.add<Split>(checkSplit, split);
    registry.add<Join>(checkJoin, join);
}

} // namespace dmlref::ops
