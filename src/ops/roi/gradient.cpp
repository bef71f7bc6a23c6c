// ROI_ALIGN_GRAD. Each task owns the gradient elements that it sums, and visits the regions in order, so overlapping
// regions give the same result on any number of threads.
#include "ops/roi/gradient.h"

#include "core/parallel.h"
#include "ops/roi/channels.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Scratch;

/// The most elements of the image's gradient that one task sums.
constexpr Index mostSums = 1 << 18;

/// For each channel, the ordinal of the first greatest sample of a bin; -1 where that one is out of bounds.
template <std::floating_point Real>
std::vector<Index> greatestSamples(const Bin& bin, Pixels<Real>& image, Index channelCount) {
    std::vector<Index> winners(channelCount, -1);
    const Scratch<Real> maxima(channelCount);
    const Scratch<Real> value(channelCount);
    const bool hasOutOfBounds = bin.outOfBoundsCount() > 0;
    simd::assign(maxima, hasOutOfBounds ? Real{0} : -Real{INFINITY});
    bin.forEachSampleInBounds([&](const Sample& sample) {
        simd::assign(value, Real{0});
        image.addSample(value, sample.rows, sample.columns);
        for (Index channel = 0; channel < channelCount; ++channel) {
            const bool winsTie = winners[channel] < 0 && bin.precedesOutOfBounds(sample.ordinal);
            if (value[channel] > maxima[channel] || (value[channel] == maxima[channel] && winsTie)) {
                maxima[channel] = value[channel];
                winners[channel] = sample.ordinal;
            }
        }
    });
    return winners;
}

/// Visits each sample in bounds of a defined region, with its share of the incoming gradient in every channel.
template <std::floating_point Real>
void forEachShare(const RoiAlignGrad& op, Index index, const Region& region, Extent channels,
                  FunctionRef<void(const Sample&, Block<Real> share)> visit) {
    Pixels<Real> incoming(op.InputGradientTensor, index, channels);
    Pixels<Real> image(imageOf(op), region.batch, channels);
    const Scratch<Real> share(channels.count());
    for (Index row = 0; row < op.InputGradientTensor.size(2); ++row) {
        for (Index column = 0; column < op.InputGradientTensor.size(3); ++column) {
            const Bin bin(region, row, column);
            const Block<Real> gradient = incoming.read(row, column);
            if (op.ReductionFunction == ReduceFunction::Average) {
                gradient /= static_cast<Real>(bin.sampleCount());
                bin.forEachSampleInBounds([&](const Sample& sample) { visit(sample, gradient); });
                continue;
            }
            const std::vector<Index> winners = greatestSamples(bin, image, channels.count());
            bin.forEachSampleInBounds([&](const Sample& sample) {
                for (Index channel = 0; channel < channels.count(); ++channel) {
                    share[channel] = winners[channel] == sample.ordinal ? gradient[channel] : 0;
                }
                visit(sample, share);
            });
        }
    }
}

/// The indices of the defined regions, ordered by their image.
struct RegionsByImage {
    struct Entry {
        std::uint32_t batch;
        std::uint32_t index;
    };
    std::vector<Entry> entries;

    explicit RegionsByImage(const AlignedRegions& regions) {
        for (Index index = 0; index < regions.count(); ++index) {
            if (const Region region = regions[index]; region.isDefined()) {
                entries.push_back({static_cast<std::uint32_t>(region.batch), static_cast<std::uint32_t>(index)});
            }
        }
        std::stable_sort(entries.begin(), entries.end(), [](Entry a, Entry b) { return a.batch < b.batch; });
    }

    std::span<const Entry> of(Index batch) const {
        const auto startOf = [&](Index image) {
            return entries.data() + firstWhere(std::ssize(entries), [&](Index i) { return entries[i].batch >= image; });
        };
        return {startOf(batch), startOf(batch + 1)};
    }
};

template <std::floating_point Real>
void imageGradient(const RoiAlignGrad& op, const AlignedRegions& regions, const Tensor& output) {
    const RegionsByImage byImage(regions);
    if (std::ssize(byImage.entries) != regions.count()) {
        output.markAllUndefined();
    }
    const Index width = output.size(3);
    const Index pixelCount = output.size(2) * width;
    const Index blockSize = std::clamp<Index>(mostSums / pixelCount, 1, channelsPerTask);
    const Dims tasks = {output.size(0), ceilDivide(output.size(1), blockSize), ceilDivide(pixelCount, mostSums)};
    const Index cost = (output.count() + 16 * op.InputGradientTensor.count()) / tasks.product();
    parallelForEach(tasks, cost, [&](const Dims& task) {
        const Extent channels = channelBlock(task[1], output.size(1), blockSize);
        const Extent pixels = {task[2] * mostSums, std::min((task[2] + 1) * mostSums, pixelCount)};
        const Scratch<Real> sums(pixels.count() * channels.count());
        simd::assign(sums, Real{0});
        const auto spread = [&](const Sample& sample, Block<Real> share) {
            for (Index y = sample.rows.first(); y <= sample.rows.last(); ++y) {
                for (Index x = sample.columns.first(); x <= sample.columns.last(); ++x) {
                    const Index pixel = y * width + x - pixels.begin;
                    if (pixel >= 0 && pixel < pixels.count()) {
                        simd::addProduct(sums.part(pixel * channels.count(), channels.count()), share,
                                         static_cast<Real>(sample.rows.weight(y) * sample.columns.weight(x)));
                    }
                }
            }
        };
        for (const RegionsByImage::Entry entry : byImage.of(task[0])) {
            forEachShare<Real>(op, entry.index, regions[entry.index], channels, spread);
        }
        const Tensor image = output.select(0, task[0]).slice(0, channels.begin, channels.count());
        simd::write(image.permuted({1, 2, 0}), pixels.begin * channels.count(), sums);
    });
}

/// The sum over channels of `share` times the image's slope between the two taps `along` one axis. With one tap, the
/// sample is clamped, nearest or on a pixel's centre, and the slope is 0. `pixel(i, j)` reads tap i along, j across.
template <std::floating_point Real, typename Read>
double slopeTimes(Block<Real> share, const Taps& along, const Taps& across, const Read& pixel) {
    double sum = 0;
    for (Index j = across.first(); j <= across.last() && along.first() != along.last(); ++j) {
        const double high = simd::dot(share, pixel(along.last(), j));
        sum += across.weight(j) * (high - simd::dot(share, pixel(along.first(), j)));
    }
    return sum;
}

template <std::floating_point Real>
void boxGradient(const RoiAlignGrad& op, const AlignedRegions& regions, const Tensor& output) {
    const Index channelCount = op.InputTensor->size(1);
    parallelForEach(regions.count(), 32 * op.InputGradientTensor.count() / regions.count(), [&](Index index) {
        const Region region = regions[index];
        double corners[4] = {};
        for (Index block = 0; region.isDefined() && block * channelsPerTask < channelCount; ++block) {
            const Extent channels = channelBlock(block, channelCount);
            Pixels<Real> image(*op.InputTensor, region.batch, channels);
            forEachShare<Real>(op, index, region, channels, [&](const Sample& sample, Block<Real> share) {
                const double dx = op.SpatialScaleX * slopeTimes(share, sample.columns, sample.rows,
                                                                [&](Index x, Index y) { return image.read(y, x); });
                const double dy = op.SpatialScaleY * slopeTimes(share, sample.rows, sample.columns,
                                                                [&](Index y, Index x) { return image.read(y, x); });
                corners[0] += dx * (1 - sample.fractionX);
                corners[1] += dy * (1 - sample.fractionY);
                corners[2] += dx * sample.fractionX;
                corners[3] += dy * sample.fractionY;
            });
        }
        const Tensor row = output.select(0, index);
        simd::write(row, 0, Block<double>(corners, 4));
        if (!region.isDefined()) {
            row.markAllUndefined();
        }
    });
}

} // namespace

template <std::floating_point Real>
void roiAlignGradients(const RoiAlignGrad& op) {
    const AlignedRegions regions(op);
    if (op.OutputGradientTensor) {
        imageGradient<Real>(op, regions, *op.OutputGradientTensor);
    }
    if (op.OutputROIGradientTensor) {
        boxGradient<Real>(op, regions, op.OutputROIGradientTensor->withRank(2));
    }
}

template void roiAlignGradients<double>(const RoiAlignGrad&);
template void roiAlignGradients<float>(const RoiAlignGrad&);

} // namespace dmlref::ops
