#include "ops/linear/gemm.h"

#include "core/parallel.h"
#include "ops/activation/activate.h"
#include "ops/reduction/softmax.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/product.h"
#include "simd/small_products.h"
#include "simd/tile.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

void check(const Gemm& op) {
    checkProductSizes(transformed(op.ATensor, op.TransA), transformed(op.BTensor, op.TransB), op.OutputTensor);
    if (fusesSoftmax(op)) {
        softmaxAxes(*op.FusedActivation, op.OutputTensor);
    }
}

/// y = FusedActivation(Alpha * y + Beta * c), for an element-wise activation
template <typename Real>
void finishSums(const Gemm& op, simd::Block<Real> y, simd::Block<Real> c) {
    if (op.Alpha != 1) {
        y *= op.Alpha;
    }
    if (op.CTensor) {
        simd::addProduct(y, c, op.Beta);
    }
    activate(op.FusedActivation, op.OutputTensor.type, y);
}

template <typename Real>
void multiplySmallAndActivate(const Gemm& op, const Tensor& a, const Tensor& b) {
    simd::multiplySmallMatrices<Real>(a, b, [&](const simd::ProductStack<Real>& stack) {
        const simd::Scratch<Real> c(op.CTensor ? stack.all.size() : 0);
        if (op.CTensor) {
            Tensor likeSums = stack.sums;
            likeSums.data = reinterpret_cast<std::byte*>(c.data());
            simd::assign(c, 0);
            simd::copyTile(stack.within(*op.CTensor), likeSums);
        }
        finishSums(op, stack.all, c);
        simd::copyTile(stack.sums, stack.within(op.OutputTensor));
    });
}

template <typename Real>
void multiplyAndActivate(const Gemm& op, Index nibbleBlockDepth = 0) {
    const simd::Factor a{transformed(op.ATensor, op.TransA)};
    const simd::Factor b{transformed(op.BTensor, op.TransB), {}, op.BTensor.packed, nibbleBlockDepth};
    if (b.packed == nullptr && simd::areSmallAndMany(a.values, b.values)) {
        return multiplySmallAndActivate<Real>(op, a.values, b.values);
    }
    const auto finish = [&](const simd::ProductTile<Real>& tile) {
        const simd::Scratch<Real> c(op.CTensor ? tile.sums.columns : 0);
        for (Index row = 0; row < tile.sums.rows; ++row) {
            if (op.CTensor && (row == 0 || op.CTensor->stride(-2) != 0)) {
                simd::read(tile.within(*op.CTensor), row * c.size(), c);
            }
            finishSums(op, tile.sums.row(row), c);
        }
        simd::copyTile(tile.sums.tensor(), tile.within(op.OutputTensor));
    };
    const bool scales = op.Alpha != 1 || (op.CTensor && op.Beta != 1);
    simd::multiplyTensors<Real>(a, b, finish,
                                scales ? std::nullopt : plainFinishOf(op.OutputTensor, op.CTensor, op.FusedActivation));
}

/// A softmax needs whole groups of unrounded values, so the product is taken in slabs that hold whole groups.
template <typename Real>
void multiplyAndSoftmax(const Gemm& op, const Dims& axes) {
    constexpr Index mostSlabElements = 1 << 22;
    const Tensor& output = op.OutputTensor;
    for (Index axis = 0; axis < output.rank() && output.count() > mostSlabElements; ++axis) {
        if (axes.contains(axis) || output.size(axis) == 1) {
            continue;
        }
        const Index half = output.size(axis) / 2;
        for (const auto& [first, count] : {std::pair(Index{0}, half), std::pair(half, output.size(axis) - half)}) {
            Gemm slab = op;
            slab.ATensor = axis == output.rank() - 1 ? op.ATensor : op.ATensor.slice(axis, first, count);
            slab.BTensor = axis == output.rank() - 2 ? op.BTensor : op.BTensor.slice(axis, first, count);
            slab.BTensor.packed = axis == output.rank() - 2 ? op.BTensor.packed : nullptr;
            slab.OutputTensor = output.slice(axis, first, count);
            if (op.CTensor) {
                slab.CTensor = op.CTensor->slice(axis, first, count);
            }
            multiplyAndSoftmax<Real>(slab, axes);
        }
        return;
    }
    const simd::Scratch<Real> logits(output.count());
    Gemm product = op;
    product.OutputTensor = logits.shaped(output.sizes);
    product.FusedActivation = nullptr;
    multiplyAndActivate<Real>(product);
    softmax<Real>(product.OutputTensor, output, axes);
}

/// The same sums, as Output^T = B^T * A^T.
Gemm turnedRound(const Gemm& op) {
    Gemm turned = op;
    turned.ATensor = transformed(op.BTensor, op.TransB).transposed();
    turned.BTensor = transformed(op.ATensor, op.TransA).transposed();
    turned.TransA = turned.TransB = MatrixTransform::None;
    turned.OutputTensor = op.OutputTensor.transposed();
    if (op.CTensor) {
        turned.CTensor = op.CTensor->transposed();
    }
    return turned;
}

template <typename Real>
void gemm(const Gemm& op) {
    if (!fusesSoftmax(op)) {
        // Columns are the lanes of a vector, so a few would waste most of it.
        const bool isNarrow = op.OutputTensor.size(-1) <= 2 && op.OutputTensor.size(-2) >= simd::packedColumns;
        return isNarrow ? multiplyAndActivate<Real>(turnedRound(op)) : multiplyAndActivate<Real>(op);
    }
    Gemm upright = op;
    upright.ATensor = transformed(op.ATensor, op.TransA);
    upright.BTensor = transformed(op.BTensor, op.TransB);
    upright.TransA = upright.TransB = MatrixTransform::None;
    multiplyAndSoftmax<Real>(upright, softmaxAxes(*op.FusedActivation, op.OutputTensor));
}

Tensor rightFactorOf(const Arguments& arguments) {
    const Gemm op = Gemm::from(arguments);
    return transformed(op.BTensor, op.TransB);
}

} // namespace

void checkProductSizes(const Tensor& a, const Tensor& b, const Tensor& output) {
    const Dims leading = a.sizes.first(a.rank() - 2);
    const Dims expected = leading.followedBy({a.size(-1), b.size(-1)});
    require(b.sizes == expected, fmt::format("{}.Sizes, after any transpose,", b.name), b.sizes,
            "it must be [..., K, N] = {}, as {} is [..., M, K] = {}", expected, a.name, a.sizes);
    requireSizes(output, leading.followedBy({a.size(-2), b.size(-1)}), "[..., M, N]");
}

std::optional<Tensor> rightFactorOfPlainGemm(const Gemm& op) {
    return fusesSoftmax(op) ? std::nullopt : std::optional(transformed(op.BTensor, op.TransB));
}

void multiplyByNibbles(const Gemm& op, Index blockDepth) {
    const bool isFast = currentSettings().precision == Precision::Fast;
    (isFast ? multiplyAndActivate<float> : multiplyAndActivate<double>)(op, blockDepth);
}

void addGemm(Registry& registry) {
    registry.add<Gemm>(check, gemm<double>, gemm<float>).packing = {
        .slot = 1,
        .bytes = [](const Arguments& arguments) { return simd::packedFactorBytes(rightFactorOf(arguments)); },
        .pack = [](const Arguments& arguments,
                   std::byte* packed) { simd::packFactor(rightFactorOf(arguments), packed); }};
}

} // namespace dmlref::ops
