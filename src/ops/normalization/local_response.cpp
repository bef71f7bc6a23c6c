// LOCAL_RESPONSE_NORMALIZATION and its gradient.
#include "core/parallel.h"
#include "ops/normalization/family.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Scratch;

/// A box of the tensor to compute, inside a margin that is only read. Values computed for the margin are discarded.
class Patch {
public:
    Patch(const Dims& tensorSizes, const Dims& index, const Dims& pitch, const LocalWindow& reach) {
        for (Index axis = 0; axis < tensorSizes.size(); ++axis) {
            const Index first = index[axis] * pitch[axis];
            const Index end = std::min(first + pitch[axis], tensorSizes[axis]);
            const bool hasMargin = reach.axes.contains(axis);
            margins_.append(hasMargin ? std::min(reach.before, first) : 0);
            origin_.append(first - margins_.back());
            sizes_.append(std::min(end + (hasMargin ? reach.after : 0), tensorSizes[axis]) - origin_.back());
            innerSizes_.append(end - first);
        }
    }

    const Dims& sizes() const { return sizes_; }

    template <std::floating_point Real>
    Scratch<Real> read(const Tensor& source) const {
        return simd::readAll<Real>(box(source, origin_, sizes_));
    }

    template <std::floating_point Real>
    void write(const Tensor& target, Block<Real> values) const {
        simd::copy(box(values.shaped(sizes_), margins_, innerSizes_),
                   box(box(target, origin_, sizes_), margins_, innerSizes_));
    }

private:
    static Tensor box(Tensor tensor, const Dims& origin, const Dims& sizes) {
        tensor.offset = tensor.offsetOf(origin);
        tensor.sizes = sizes;
        return tensor;
    }

    Dims origin_;
    Dims sizes_;
    Dims margins_;
    Dims innerSizes_;
};

/// Covers a tensor with patches, on all threads. `reach` is how far around an element its result depends on others.
void forEachPatch(const Dims& sizes, const LocalWindow& reach, FunctionRef<void(const Patch&)> body) {
    constexpr Index patchElements = 1 << 13;
    constexpr Index powerCost = 16;
    const Index side = std::max<Index>(reach.axes.size() == 1 ? 256 : 96, reach.before + reach.after);
    Dims pitch = Dims::filled(sizes.size(), 1);
    for (const Index axis : reach.axes) {
        pitch[axis] = std::min(sizes[axis], side);
    }
    Dims counts = sizes;
    for (Index axis = sizes.size() - 1; axis >= 0; --axis) {
        if (!reach.axes.contains(axis)) {
            pitch[axis] = std::clamp<Index>(patchElements / pitch.product(), 1, sizes[axis]);
        }
        counts[axis] = ceilDivide(sizes[axis], pitch[axis]);
    }
    parallelForEach(counts, pitch.product() * powerCost,
                    [&](const Dims& index) { body(Patch(sizes, index, pitch, reach)); });
}

/// Replaces each value by the sum over its window, which the borders cut off.
template <std::floating_point Real>
void sumWindows(Block<Real> values, const Dims& sizes, const LocalWindow& window) {
    const Scratch<Real> terms(values.size());
    for (const Index axis : window.axes) {
        simd::assign(terms, values);
        simd::assign(values, Real{0});
        const Index size = sizes[axis];
        const Index stride = sizes.from(axis + 1).product();
        for (Index start = 0; start < values.size(); start += size * stride) {
            for (Index shift = -std::min(window.before, size - 1); shift <= std::min(window.after, size - 1); ++shift) {
                const Index first = start + std::max<Index>(-shift, 0) * stride;
                const Index count = (size - std::abs(shift)) * stride;
                values.part(first, count) += terms.part(first + shift * stride, count);
            }
        }
    }
}

/// d = Bias + Alpha / LocalSize * (the sum of x^2 over the window)
template <std::floating_point Real, typename Desc>
Scratch<Real> denominators(const Desc& op, const Patch& patch, Block<Real> x) {
    Scratch<Real> d(x.size());
    simd::assign(d, x);
    d *= x;
    sumWindows(d, patch.sizes(), LocalWindow::of(op));
    simd::affine(d, op.Alpha / static_cast<Real>(op.LocalSize), Real{op.Bias});
    return d;
}

/// x *= d^exponent
template <std::floating_point Real>
void multiplyByPowers(Block<Real> x, Block<Real> d, float exponent) {
    const Scratch<double> powers = simd::readAll<double>(d.shaped({d.size()}));
    simd::raise(powers, exponent);
    simd::forEachLane(x.size(), [x, power = powers.data()](Index i) { x[i] *= static_cast<Real>(power[i]); });
}

template <typename Desc>
void check(const Desc& op) {
    require(op.LocalSize >= 1, "LocalSize", op.LocalSize, "it must be at least 1");
}

template <std::floating_point Real>
void normalize(const LocalResponseNormalization& op) {
    forEachPatch(op.InputTensor.sizes, LocalWindow::of(op), [&](const Patch& patch) {
        const Scratch<Real> x = patch.read<Real>(op.InputTensor);
        const Scratch<Real> d = denominators(op, patch, x);
        multiplyByPowers<Real>(x, d, -op.Beta);
        patch.write(op.OutputTensor, x);
    });
}

template <std::floating_point Real>
void gradient(const LocalResponseNormalizationGrad& op) {
    const LocalWindow window = LocalWindow::of(op);
    const LocalWindow windowsOfWindow{window.axes, op.LocalSize - 1, op.LocalSize - 1};
    forEachPatch(op.InputTensor.sizes, windowsOfWindow, [&](const Patch& patch) {
        const Scratch<Real> x = patch.read<Real>(op.InputTensor);
        const Scratch<Real> d = denominators(op, patch, x);
        const Scratch<Real> dx = patch.read<Real>(op.InputGradientTensor);
        const Scratch<Real> throughWindows(x.size());
        multiplyByPowers<Real>(dx, d, -op.Beta);
        simd::combine<Real>(simd::Binary::Multiply, throughWindows, dx, x);
        throughWindows /= d;
        sumWindows(throughWindows, patch.sizes(), window.mirrored());
        throughWindows *= x;
        simd::addProduct(dx, throughWindows, -2 * Real{op.Alpha} * op.Beta / static_cast<Real>(op.LocalSize));
        patch.write(op.OutputGradientTensor, dx);
    });
}

} // namespace

void addLocalResponseOperators(Registry& registry) {
    registry.add<LocalResponseNormalization>(check, normalize<double>, normalize<float>);
    registry.add<LocalResponseNormalizationGrad>(check, gradient<double>, gradient<float>);
}

} // namespace dmlref::ops
