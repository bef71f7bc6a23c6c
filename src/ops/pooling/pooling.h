// What the pooling operators share.
#pragma once

#include "ops/pooling/windows.h"
#include "ops/registry.h"

namespace dmlref::ops {

/// An image, and the tensor with one element for each of its windows.
struct Pooling {
    const Tensor& image;
    const Tensor& pooled;
    WindowFields fields;
    /// Whether `reduce` has the channels as the last axis of its boxes and blocks.
    bool channelsLast = false;

    /// The pooled spatial sizes are free, as clients round them up for ceil mode.
    void check() const;

    Windows windows() const { return {image.sizes, pooled.sizes, fields}; }

    /// Whether each plane is one window, without padding.
    bool isGlobal() const;

    /// With channelsLast where the image's channels are adjacent. That changes no result.
    Pooling inMemoryOrder() const { return {image, pooled, fields, image.size(1) >= 8 && image.stride(1) == 1}; }
    /// The axes as `reduce` has them.
    Dims axisOrder() const;

    /// Calls `body(axis, window)` where all windows with that coordinate have no tap inside the image.
    void forEachEmptyWindow(FunctionRef<void(Index axis, Index window)> body) const;

    /// Reduces the taps of each window that lie inside the image, on all threads and in an order that the desc alone
    /// decides. `prepare` first changes the taps' values. `finish` then changes the results of a box of windows, before
    /// they are written to `pooled`.
    template <ComputeType T>
    void reduce(simd::Reduction reduction, FunctionRef<void(simd::Block<T> taps)> prepare,
                FunctionRef<void(const Box& windows, simd::Block<T> results)> finish) const;
};

/// For a `prepare` or `finish` that has nothing to do.
inline constexpr auto unchanged = [](const auto&...) {};

/// Of any version of a pooling operator, or of its gradient.
template <typename Desc>
Pooling poolingOf(const Desc& op) {
    WindowFields fields{op.WindowSize, op.Strides, {}, op.StartPadding, op.EndPadding};
    if constexpr (requires { op.Dilations; }) {
        fields.dilations = op.Dilations;
    }
    if constexpr (requires { op.OutputGradientTensor; }) {
        return {op.OutputGradientTensor, op.InputGradientTensor, fields};
    } else {
        return {op.InputTensor, op.OutputTensor, fields};
    }
}

template <typename Desc>
void checkPooling(const Desc& op) {
    poolingOf(op).check();
}

void addAveragePooling(Registry& registry);
void addLpPooling(Registry& registry);
void addMaxPooling(Registry& registry);

} // namespace dmlref::ops
