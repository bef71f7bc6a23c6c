#include "oracle/bounds/terms.h"

namespace dmlref::oracle {

ProductTerms::ProductTerms(const Trial& trial)
    : isConvolution_(trial.has("FilterTensor")), a_(trial.input(isConvolution_ ? "InputTensor" : "ATensor")),
      b_(trial.input(isConvolution_ ? "FilterTensor" : "BTensor")) {
    if (!isConvolution_) {
        a_ = trial.is("TransA", MatrixTransform::Transpose) ? a_.transposed() : a_;
        b_ = trial.is("TransB", MatrixTransform::Transpose) ? b_ : b_.transposed();
        return;
    }
    isBackward_ = trial.is("Direction", ConvolutionDirection::Backward);
    groups_ = trial.integer("GroupCount");
    computedSizes_ = trial.outputs()[0].sizes();
    strides_ = trial.integers("Strides");
    dilations_ = trial.integers("Dilations");
    padding_ = trial.integers("StartPadding");
    for (Index axis = 2; axis < a_.rank(); ++axis) {
        b_ = trial.is("Mode", ConvolutionMode::Convolution) ? b_.reversed(axis) : b_;
        computedSizes_[axis] -= trial.has("OutputPadding") ? trial.integers("OutputPadding")[axis - 2] : 0;
    }
}

Index ProductTerms::count() const {
    return isConvolution_ ? a_.size(1) / groups_ * b_.sizes.from(2).product() : a_.size(-1);
}

Index ProductTerms::inputPosition(Index axis, Index output, Index tap) const {
    const Index stride = strides_[axis - 2];
    // A product of two UINTs may not fit an Index.
    const auto capped = [](std::uint64_t a, std::uint64_t b) {
        return static_cast<Index>(std::min(a * b, std::uint64_t{1} << 61));
    };
    const Index shift = capped(tap, dilations_[axis - 2]) - padding_[axis - 2];
    if (output >= computedSizes_[axis] || (isBackward_ && (output - shift) % stride != 0)) {
        return -1;
    }
    const Index position = isBackward_ ? (output - shift) / stride : capped(output, stride) + shift;
    return position >= 0 && position < a_.size(axis) ? position : -1;
}

bool ProductTerms::forEach(const Dims& output, FunctionRef<void(double, double)> term) const {
    const Index rank = output.size();
    if (!isConvolution_) {
        const Index row = a_.offsetOf(output.with(rank - 1, 0));
        const Index column = b_.offsetOf(output.with(rank - 2, output.back()).with(rank - 1, 0));
        for (Index k = 0; k < a_.size(-1); ++k) {
            term(a_.load<double>(row + k * a_.stride(-1)), b_.load<double>(column + k * b_.stride(-1)));
        }
        return true;
    }
    const Index channels = a_.size(1) / groups_;
    const Index outputsPerGroup = computedSizes_[1] / groups_;
    const Index firstChannel = output[1] / outputsPerGroup * channels;
    const Tensor image = a_.select(0, output[0]).slice(0, firstChannel, channels);
    const Tensor weights = isBackward_ ? b_.select(1, output[1] % outputsPerGroup).slice(0, firstChannel, channels)
                                       : b_.select(0, output[1]);
    bool isDefined = true;
    Dims tap = Dims::filled(rank - 1, 0);
    do {
        Dims at = tap;
        for (Index axis = 2; axis < rank; ++axis) {
            at[axis - 1] = inputPosition(axis, output[axis], tap[axis - 1]);
        }
        const bool isPadding = at.contains(-1);
        for (Index c = 0, x = image.offsetOf(at), w = weights.offsetOf(tap); c < channels; ++c) {
            const double weight = weights.load<double>(w + c * weights.stride(0));
            if (isPadding) {
                isDefined = isDefined && std::isfinite(weight);
            } else {
                term(image.load<double>(x + c * image.stride(0)), weight);
            }
        }
    } while (advance(tap, weights.sizes.with(0, 1)));
    return isDefined;
}

} // namespace dmlref::oracle
