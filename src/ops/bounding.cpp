#include "ops/bounding.h"

#include "ops/box.h"

namespace dmlref::ops {

void Input::forEach(FunctionRef<void(const Estimate&)> body) const {
    if (tensor.count() > 0) {
        forEachOffset(tensor.size(-1) > 1 ? tensor : tensor.merged(), [&](Index offset) { body(load(offset)); });
    }
}

std::vector<Estimate> Input::all() const {
    std::vector<Estimate> elements;
    elements.reserve(tensor.count());
    forEach([&](const Estimate& element) { elements.push_back(element); });
    return elements;
}

Input Bounding::input(const Tensor& view) const {
    const PackedError* errors = nullptr;
    for (const Uncertain& known : uncertain_) {
        if (known.data == view.data) {
            errors = known.errors;
            if (!known.isTaken) {
                known.isTaken = true;
            }
        }
    }
    return {view, errors, &arithmetic_};
}

Input Bounding::inputOrZero(const std::optional<Tensor>& view, const Dims& sizes) const {
    static constexpr double zero = 0;
    return input(view.value_or(Tensor::over(&zero, DataType::Float64, {1})).withRank(sizes.size()).broadcastTo(sizes));
}

model::Sum Bounding::sum(const Dims& sizes) const {
    return {arithmetic_, depth_, depth_ == model::Depth::Orders ? laneStridesOf(sizes) : Dims()};
}

Limits& Bounding::limitsOf(const Tensor& view) const {
    return **std::find_if(outputs_.begin(), outputs_.end(),
                          [&](const Limits* limits) { return limits->exact().data == view.data; });
}

bool Bounding::hasCarried(const std::byte* data) const {
    return std::none_of(uncertain_.begin(), uncertain_.end(),
                        [&](const Uncertain& known) { return known.data == data && !known.isTaken; });
}

Dims laneStridesOf(const Dims& sizes) {
    Dims strides;
    for (const Index stride : packedStrides(sizes)) {
        if (stride > 1 && stride < sizes.product() && !strides.contains(stride)) {
            strides.append(stride);
        }
    }
    return strides;
}

} // namespace dmlref::ops
