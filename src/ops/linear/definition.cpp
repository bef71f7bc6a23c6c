// What GEMM and CONVOLUTION compute, and what a GPU may return for them.
#include "ops/definition.h"

#include "ops/box.h"
#include "ops/elementwise/single_values.h"
#include "ops/linear/gemm.h"
#include "ops/linear/terms.h"
#include "ops/linear/transforms.h"
#include "ops/reduction/exponentials.h"
#include "ops/reduction/groups.h"
#include "ops/reduction/softmax.h"

namespace dmlref::ops {
namespace {

/// Alpha * A * B + Beta * C, for the wanted elements of `output`
void affineProduct(const Gemm& op, Limits& output, const Bounding& on,
                   FunctionRef<void(Index, const Estimate&)> finish) {
    const Input c = on.inputOrZero(op.CTensor, output.sizes());
    const bool isVector = output.exact().size(-1) == 1 || output.exact().size(-2) == 1;
    const auto finishSum = [&](Index i, Index, Index, SumWith sum) {
        const Estimate addend = op.CTensor ? narrowed(op.Beta * c[coordinatesOf(i, output.sizes())]) : 0;
        const Estimate y = sum({.scale = op.Alpha, .addend = addend, .storesProducts = isVector});
        // BLAS skips what a factor of 0 multiplies; DirectML does not say.
        const bool isOpen = std::isnan(y.value) && (op.Alpha == 0 || (op.CTensor && op.Beta == 0));
        finish(i, isOpen ? y.unbounded() : y);
    };
    multiplyWanted(on.input(transformed(op.ATensor, op.TransA)), on.input(transformed(op.BTensor, op.TransB)), {},
                   output, on, {finishSum, op.Alpha});
}

/// A softmax needs all products of a group.
void gemmWithSoftmax(const Gemm& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Groups groups(output.sizes(), softmaxAxes(*op.FusedActivation, op.OutputTensor), Passes::One);
    Limits logits(output.type(), output.sizes(), DataType::Float64);
    std::vector<Tensor> parts;
    for (Index group = 0; group < groups.count(); ++group) {
        if (const Tensor part = groups.membersOf(op.OutputTensor, group); output.wantsAnyOf(part)) {
            forEachOffset(parts.emplace_back(part), [&](Index i) { logits.want(i); });
        }
    }
    affineProduct(op, logits, on, [&](Index i, const Estimate& y) {
        logits.exact().store(i, y.value);
        logits.set(i, narrowed(y));
    });
    parallelForEach(std::ssize(parts), 16 * groups.length(), [&](Index index) {
        std::vector<Estimate> x;
        forEachOffset(parts[index],
                      [&](Index i) { x.emplace_back(logits.exactAt(i), logits.errorAt(i), &on.arithmetic()); });
        Exponentials(std::move(x), parts[index].sizes, on).defineSoftmax(output, parts[index]);
    });
}

void gemm(const Gemm& op, const Bounding& on) {
    if (fusesSoftmax(op)) {
        return gemmWithSoftmax(op, on);
    }
    Limits& output = on.limitsOf(op.OutputTensor);
    const Activation activation(op.FusedActivation, output.type());
    affineProduct(op, output, on, [&](Index i, const Estimate& y) { output.set(i, activation.fused(y)); });
}

bool isFinite(const Tensor& tensor) {
    bool all = true;
    forEachOffset(tensor.merged(), [&](Index offset) { all = all && std::isfinite(tensor.load<double>(offset)); });
    return all;
}

/// FusedActivation(the sum over channels and taps of Input * Filter, + Bias)
void convolution(const Convolution& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input bias = on.inputOrZero(op.BiasTensor, output.sizes());
    const Activation activation(op.FusedActivation, output.type());
    const TransformErrors transforms(op, on.arithmetic());
    const Index perEntry = output.count() / output.sizes()[0];
    std::once_flag filterIsChecked;
    bool filterIsFinite = true;
    const auto finish = [&](Index i, Index channel, Index, SumWith sum) {
        const Estimate y = sum({.addend = bias.load(channel * bias.tensor.stride(1))});
        if (std::isnan(y.value)) {
            std::call_once(filterIsChecked, [&] { filterIsFinite = isFinite(op.FilterTensor); });
        }
        // Where padding meets an infinity or a NaN, a backend may or may not multiply the two.
        const Error error = std::isnan(y.value) && !filterIsFinite
                                ? Error::unbounded()
                                : independently(y.error, transforms.at(i / perEntry, channel));
        output.set(i, activation.fused(y.withError(error)));
    };
    convolveWanted(ConvolutionShape::of(op), {op.Mode, op.Direction, op.OutputPadding}, {}, output, on, {finish});
}

} // namespace

void defineLinear(Definitions& definitions) {
    constexpr const char* accuracy =
        "A sum of products, in any order that does not look at the values; exact where every order is. Results of a "
        "narrow type may be narrowed before the bias and before the fused activation, through which the error carries.";
    for (Definition* product : {&definitions.add<Gemm>(Work::Sums, accuracy, gemm),
                                &definitions.add<Convolution>(Work::Sums, accuracy, convolution)}) {
        product->multipliesMatrices = true;
        product->hasFloors = true;
    }
}

} // namespace dmlref::ops
