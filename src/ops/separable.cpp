#include "ops/separable.h"

#include "core/parallel.h"
#include "ops/box.h"
#include "simd/lanes.h"
#include "simd/order.h"
#include "simd/tile.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace dmlref::ops {
namespace {

using simd::Range;

constexpr Index usualTileElements = 1 << 13;

/// A tile that needs more elements at any step, or more weights along an axis, is halved.
constexpr Index mostElements = 1 << 15;

/// Values as [outer, positions along one axis, inner]. The inner ones are adjacent.
template <typename Real>
struct Stack {
    Real* data;
    Index pitch;
    Index step;

    /// The tensor's own memory, if that has this type and form.
    static std::optional<Stack> of(const Tensor& tensor, Index axis) {
        // Of some axes, if they can be taken as one.
        const auto strideOf = [&](Index begin, Index end) -> std::optional<Index> {
            Index stride = 0;
            for (Index i = end - 1, count = 1; i >= begin; count *= tensor.sizes[i--]) {
                stride = count == 1 ? tensor.strides[i] : stride;
                if (tensor.sizes[i] != 1 && tensor.strides[i] != count * stride) {
                    return std::nullopt;
                }
            }
            return stride;
        };
        const std::optional<Index> pitch = strideOf(0, axis);
        const bool isAdjacent = tensor.sizes.from(axis + 1).product() == 1 || strideOf(axis + 1, tensor.rank()) == 1;
        if (tensor.storage != dataTypeOf<Real> || !pitch || !isAdjacent) {
            return std::nullopt;
        }
        return Stack{reinterpret_cast<Real*>(tensor.data) + tensor.offset, *pitch, tensor.stride(axis)};
    }
};

/// The terms of a run of targets along one axis.
template <typename Real>
struct Terms {
    Range targets{0, 0};
    std::vector<Range> sources;
    /// From the least source to the greatest.
    Range reach{0, 0};
    Index count = 0;
    /// Of each target in turn; listed only once they are known to be few.
    std::vector<Real> weights;

    void moveTo(const AxisMaps& maps, Index axis, Index first, Index size) {
        if (targets.begin == first && targets.size() == size) {
            return;
        }
        targets = {first, first + size};
        sources.clear();
        weights.clear();
        count = 0;
        reach = {0, 0};
        for (Index target = targets.begin; target < targets.end; ++target) {
            if (const Range next = sources.emplace_back(maps.sourcesOf(axis, target)); next.size() > 0) {
                reach = count == 0 ? next : Range{std::min(reach.begin, next.begin), std::max(reach.end, next.end)};
                count += next.size();
            }
        }
    }

    void listWeights(const AxisMaps& maps, Index axis) {
        for (Index i = 0; std::ssize(weights) < count; ++i) {
            for (Index source = sources[i].begin; source < sources[i].end; ++source) {
                weights.push_back(static_cast<Real>(maps.weight(axis, targets.begin + i, source)));
            }
        }
    }

    /// From the positions of `reach` to those of `targets`.
    void apply(Index outer, Index inner, Stack<Real> x, Stack<Real> y) const {
        if (inner >= 8) {
            return simd::vectorized([&] {
                for (Index o = 0; o < outer; ++o) {
                    applyToLines({x.data + o * x.pitch, 1, x.step}, {y.data + o * y.pitch, 1, y.step},
                                 [=](const auto& body) { simd::forEachLaneHere<8>(inner, body); });
                }
            });
        }
        // Few enough lines at a time that their strides cannot crowd the cache.
        constexpr Index linesAtOnce = 8;
        for (Index o = 0; o < outer; o += linesAtOnce) {
            const Index lines = std::min(linesAtOnce, outer - o);
            for (Index i = 0; i < inner; ++i) {
                applyToLines({x.data + o * x.pitch + i, x.pitch, x.step}, {y.data + o * y.pitch + i, y.pitch, y.step},
                             [=](const auto& body) {
                                 for (Index line = 0; line < lines; ++line) {
                                     body(line);
                                 }
                             });
            }
        }
    }

private:
    /// The lines that `forEachLine` counts lie a pitch apart.
    template <typename ForEachLine>
    void applyToLines(Stack<Real> from, Stack<Real> to, const ForEachLine& forEachLine) const {
        const Real* x = from.data;
        Real* y = to.data;
        const Index xPitch = from.pitch;
        const Index yPitch = to.pitch;
        const Index step = from.step;
        const Real* w = weights.data();
        for (const Range& terms : sources) {
            const Real* a = terms.size() == 0 ? x : x + (terms.begin - reach.begin) * step;
            if (terms.size() == 0) {
                forEachLine([=](Index i) { y[i * yPitch] = 0; });
            } else if (terms.size() == 1) {
                forEachLine([=, u = w[0]](Index i) { y[i * yPitch] = u * a[i * xPitch]; });
            } else {
                forEachLine(
                    [=, u = w[0], v = w[1]](Index i) { y[i * yPitch] = u * a[i * xPitch] + v * a[step + i * xPitch]; });
            }
            for (Index term = 2; term < terms.size(); ++term) {
                forEachLine([=, u = w[term]](Index i) { y[i * yPitch] += u * a[term * step + i * xPitch]; });
            }
            w += terms.size();
            y += to.step;
        }
    }
};

/// The tensors in the target's memory order, and what to do along their axes.
struct Plan {
    const AxisMaps& maps;
    /// Of each axis here, the axis of `maps`.
    Dims axes;
    Tensor source;
    Tensor target;
    /// The axes that are mapped: first those that shrink, so that every step has few elements.
    Dims steps;

    Plan(const AxisMaps& axisMaps, const Tensor& from, const Tensor& to)
        : maps(axisMaps), axes(simd::memoryOrder(to)), source(from.permuted(axes)), target(to.permuted(axes)) {
        Index shrinking = 0;
        for (Index axis = 0; axis < to.rank(); ++axis) {
            if (!maps.isIdentity(axis)) {
                steps.insert(shrinking, std::find(axes.begin(), axes.end(), axis) - axes.begin());
                shrinking += to.size(axis) < from.size(axis) ? 1 : 0;
            }
        }
    }

    /// Where to halve a tile: it loses nothing along an outer axis that is not mapped, and needs long rows.
    Index axisToCut(const Dims& sizes) const {
        const auto slack = [&](Index axis) {
            const bool isLast = axis == sizes.size() - 1;
            const Index ofLast = steps.contains(axis) ? sizes[axis] : ceilDivide(sizes[axis], 16);
            return sizes[axis] == 1 ? 0 : isLast ? ofLast : steps.contains(axis) ? 16 * sizes[axis] : INT64_MAX;
        };
        const Dims all = Dims::iota(sizes.size());
        return *std::max_element(all.begin(), all.end(), [&](Index a, Index b) { return slack(a) < slack(b); });
    }
};

template <typename Real>
class TileWorker {
public:
    explicit TileWorker(const Plan& plan) : plan_(plan), terms_(plan.target.rank()), storage_(2 * mostElements) {}

    void compute(const Box& tile) {
        Box reach = tile;
        Index elements = tile.count();
        Index mostTerms = 0;
        for (const Index axis : plan_.steps) {
            Terms<Real>& terms = terms_[axis];
            terms.moveTo(plan_.maps, plan_.axes[axis], tile.start[axis], tile.sizes[axis]);
            reach.start[axis] = terms.reach.begin;
            reach.sizes[axis] = terms.reach.size();
            mostTerms = std::max(mostTerms, terms.count);
            elements = std::min(ceilDivide(elements, tile.sizes[axis]) * std::max(tile.sizes[axis], reach.sizes[axis]),
                                2 * mostElements);
        }
        if (reach.count() == 0) {
            simd::clearTile(tile.of(plan_.target));
        } else if (std::max(elements, mostTerms) <= mostElements) {
            map(reach, tile);
        } else if (tile.count() == 1) {
            storage_[0] = sumOver(reach, tile.start, plan_.steps.size());
            write(tile, storage_.first(1));
        } else {
            const Index axis = plan_.axisToCut(tile.sizes);
            const Index half = tile.sizes[axis] / 2;
            compute({tile.start, tile.sizes.with(axis, half)});
            compute({tile.start.with(axis, tile.start[axis] + half), tile.sizes.with(axis, tile.sizes[axis] - half)});
        }
    }

private:
    void map(const Box& reach, const Box& tile) {
        Tensor x = reach.of(plan_.source);
        simd::Block<Real> room = storage_.first(mostElements);
        simd::Block<Real> spare = storage_.part(mostElements, mostElements);
        const auto nextRoom = [&](const Dims& sizes) {
            std::swap(room, spare);
            return room.shaped(sizes);
        };
        if (plan_.steps.empty() || !Stack<Real>::of(x, plan_.steps[0])) {
            const Tensor copy = nextRoom(x.sizes);
            simd::copyTile(x, copy);
            x = copy;
        }
        for (const Index axis : plan_.steps) {
            Terms<Real>& terms = terms_[axis];
            terms.listWeights(plan_.maps, plan_.axes[axis]);
            const auto applyInto = [&](Stack<Real> y) {
                terms.apply(x.sizes.first(axis).product(), x.sizes.from(axis + 1).product(), *Stack<Real>::of(x, axis),
                            y);
            };
            if (const auto y =
                    axis == plan_.steps.back() ? Stack<Real>::of(tile.of(plan_.target), axis) : std::nullopt) {
                return applyInto(*y);
            }
            const Tensor y = nextRoom(x.sizes.with(axis, terms.targets.size()));
            applyInto(*Stack<Real>::of(y, axis));
            x = y;
        }
        write(tile, room.first(x.count()));
    }

    /// One element whose sources are too many to hold: the same sums, after the first `steps` steps.
    Real sumOver(const Box& reach, const Dims& at, Index steps) const {
        if (steps == 0) {
            return plan_.source.template get<Real>(at);
        }
        const Index axis = plan_.steps[steps - 1];
        Real sum = -Real{0};
        for (Index source = reach.start[axis]; source < reach.start[axis] + reach.sizes[axis]; ++source) {
            const auto weight = static_cast<Real>(plan_.maps.weight(plan_.axes[axis], at[axis], source));
            sum += weight * sumOver(reach, at.with(axis, source), steps - 1);
        }
        return sum;
    }

    void write(const Box& tile, simd::Block<Real> values) const {
        if (!isFloat(plan_.target.type)) {
            simd::apply(simd::Unary::RoundToEven, values);
        }
        simd::copyTile(values.shaped(tile.sizes), tile.of(plan_.target));
    }

    const Plan& plan_;
    std::vector<Terms<Real>> terms_;
    simd::Scratch<Real> storage_;
};

} // namespace

template <std::floating_point Real>
void mapAxes(const AxisMaps& maps, const Tensor& source, const Tensor& target) {
    const Plan plan(maps, source, target);
    const Dims& sizes = plan.target.sizes;
    Dims tile = sizes;
    const Index sourcesPerTarget = std::clamp<Index>(source.count() / target.count(), 1, usualTileElements);
    // Lines of adjacent channels are long, so a tile would otherwise have very few of them.
    const Index most = plan.steps.contains(sizes.size() - 1) ? usualTileElements : mostElements;
    while (tile.product() * sourcesPerTarget > most) {
        Index& size = tile[plan.axisToCut(tile)];
        size = ceilDivide(size, 2);
    }
    // The mapped axes change slowest, so that a worker seldom has to list their terms again.
    Dims order = plan.steps;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (!order.contains(axis)) {
            order.append(axis);
        }
    }
    Dims counts;
    for (const Index axis : order) {
        counts.append(ceilDivide(sizes[axis], tile[axis]));
    }
    parallelFor(counts.product(), 2 * tile.product() * sourcesPerTarget, [&](Index begin, Index end) {
        TileWorker<Real> worker(plan);
        Dims at = coordinatesOf(begin, counts);
        for (Index index = begin; index < end; ++index, advance(at, counts)) {
            Box box{tile, tile};
            for (Index i = 0; i < order.size(); ++i) {
                const Index axis = order[i];
                box.start[axis] *= at[i];
                box.sizes[axis] = std::min(tile[axis], sizes[axis] - box.start[axis]);
            }
            worker.compute(box);
        }
    });
}

template void mapAxes<double>(const AxisMaps&, const Tensor&, const Tensor&);
template void mapAxes<float>(const AxisMaps&, const Tensor&, const Tensor&);

} // namespace dmlref::ops
