// The rules of the ROI operators, and the kernels of ROI_POOLING and ROI_ALIGN.
#include "core/parallel.h"
#include "ops/reading.h"
#include "ops/registry.h"
#include "ops/roi/channels.h"
#include "ops/roi/gradient.h"
#include "ops/rules.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Scratch;

void checkPooling(const RoiPooling& op) {
    const Index regions = op.ROITensor.size(2);
    requireSizes(op.ROITensor, {1, 1, regions, 5}, "[1, 1, regions, 5]");
    requireSizes(op.OutputTensor, {regions, op.InputTensor.size(1), op.PooledSize.height, op.PooledSize.width},
                 "[regions, channels, PooledSize.Height, PooledSize.Width]");
}

/// The rules that ROI_ALIGN1 shares with its gradient. `pooled` is the tensor with one image per region.
template <typename Desc>
void checkAlignment(const Desc& op, const Tensor& image, const Tensor& pooled) {
    const Tensor& boxes = op.ROITensor;
    const Index regions = boxes.size(-2);
    requireSizes(boxes, Dims::filled(boxes.rank() - 2, 1).followedBy({regions, 4}),
                 "[regions, 4] after any sizes of 1");
    requireSizes(op.BatchIndicesTensor, Dims::filled(op.BatchIndicesTensor.rank() - 1, 1).followedBy({regions}),
                 "[regions] after any sizes of 1");
    requireSizes(pooled, {regions, image.size(1), pooled.size(2), pooled.size(3)},
                 "[regions, channels, output height, output width]");
    const OperatorSchema& schema = schemaOf(Desc::type);
    const EnumSchema& functions = *schema.fields[schema.indexOf("ReductionFunction")].enumeration;
    require(op.ReductionFunction == ReduceFunction::Average || op.ReductionFunction == ReduceFunction::Max,
            "ReductionFunction", functions.nameOf(static_cast<Index>(op.ReductionFunction)),
            "it must be AVERAGE or MAX");
    byOurReading([&] {
        require(op.MinimumSamplesPerOutput >= 1 && op.MinimumSamplesPerOutput <= op.MaximumSamplesPerOutput,
                "MinimumSamplesPerOutput", op.MinimumSamplesPerOutput,
                "it must be from 1 to MaximumSamplesPerOutput, which is {}", op.MaximumSamplesPerOutput);
    });
}

void checkAlign(const RoiAlign1& op) {
    checkAlignment(op, op.InputTensor, op.OutputTensor);
}

void checkGradient(const RoiAlignGrad& op) {
    require(op.OutputGradientTensor || op.OutputROIGradientTensor, "OutputGradientTensor", "null",
            "it is required when OutputROIGradientTensor is null too");
    if (!op.InputTensor) {
        require(op.ReductionFunction != ReduceFunction::Max, "InputTensor", "null",
                "it is required when ReductionFunction is MAX");
        require(!op.OutputROIGradientTensor, "InputTensor", "null", "it is required for OutputROIGradientTensor");
    } else if (op.OutputGradientTensor) {
        requireSizes(*op.OutputGradientTensor, op.InputTensor->sizes, "InputTensor.Sizes");
    }
    checkAlignment(op, imageOf(op), op.InputGradientTensor);
}

/// Calls `body(region, channels, row)` for each row of the output, on all threads.
void forEachOutputRow(const Tensor& output, FunctionRef<void(Index, Extent, Index)> body) {
    constexpr Index pixelsPerBin = 16;
    const Dims tasks = {output.size(0), ceilDivide(output.size(1), channelsPerTask), output.size(2)};
    parallelForEach(tasks, output.size(3) * channelsPerTask * pixelsPerBin,
                    [&](const Dims& task) { body(task[0], channelBlock(task[1], output.size(1)), task[2]); });
}

/// maxima = max(maxima, values). DirectML does not say how a NaN compares, so its element of `pixel` is undefined.
template <std::floating_point Real>
void keepMaxima(simd::Block<Real> maxima, simd::Block<Real> values, const Tensor& pixel) {
    atLeast(maxima, values);
    for (Index channel = 0; pixel.undefined != nullptr && channel < values.size(); ++channel) {
        if (std::isnan(values[channel])) {
            pixel.markUndefined(pixel.offsetOf({channel}));
        }
    }
}

template <std::floating_point Real>
void roiPooling(const RoiPooling& op) {
    forEachOutputRow(op.OutputTensor, [&](Index index, Extent channels, Index row) {
        const PooledRegion region(op, index);
        Pixels<Real> image(op.InputTensor, region.batch(), channels);
        Pixels<Real> output(op.OutputTensor, index, channels);
        const Scratch<Real> maxima(channels.count());
        const Extent rows = region.rows(row);
        image.preload(rows, {region.columns(0).begin, region.columns(op.PooledSize.width - 1).end});
        for (Index column = 0; column < op.PooledSize.width; ++column) {
            const Tensor& pixel = output.at(row, column);
            const Extent columns = region.columns(column);
            const bool isEmpty = rows.count() == 0 || columns.count() == 0;
            simd::assign(maxima, isEmpty ? Real{0} : Real{NAN});
            for (Index y = rows.begin; y < rows.end; ++y) {
                for (Index x = columns.begin; x < columns.end; ++x) {
                    keepMaxima(maxima, image.read(y, x), pixel);
                }
            }
            simd::write(pixel, 0, maxima);
            if (isEmpty || !region.isDefined()) {
                pixel.markAllUndefined();
            }
        }
    });
}

/// The pixels from the first that these outputs sample to the last.
Extent pixelsUnder(const RegionAxis& axis, Extent outputs) {
    const Taps first = axis.taps(outputs.begin, 0);
    const Taps last = axis.taps(outputs.end - 1, axis.samplesPerOutput() - 1);
    return {std::min(first.first(), last.first()), std::max(first.last(), last.last()) + 1};
}

template <std::floating_point Real>
void roiAlign(const RoiAlign1& op) {
    const AlignedRegions regions(op);
    forEachOutputRow(op.OutputTensor, [&](Index index, Extent channels, Index row) {
        const Region region = regions[index];
        Pixels<Real> image(op.InputTensor, region.isDefined() ? region.batch : 0, channels);
        Pixels<Real> output(op.OutputTensor, index, channels);
        if (region.isDefined() && op.InputTensor.stride(1) != 1) {
            image.preload(pixelsUnder(region.y, {row, row + 1}), pixelsUnder(region.x, {0, op.OutputTensor.size(3)}));
        }
        const Scratch<Real> result(channels.count());
        const Scratch<Real> value(channels.count());
        for (Index column = 0; column < op.OutputTensor.size(3); ++column) {
            const Tensor& pixel = output.at(row, column);
            const Bin bin(region, row, column);
            const double shareOutOfBounds = bin.outOfBoundsCount() / bin.sampleCount();
            if (op.ReductionFunction == ReduceFunction::Max) {
                simd::assign(result, Real{shareOutOfBounds > 0 ? op.OutOfBoundsInputValue : NAN});
                bin.forEachSampleInBounds([&](const Sample& sample) {
                    simd::assign(value, Real{0});
                    image.addSample(value, sample.rows, sample.columns);
                    keepMaxima(result, value, pixel);
                });
            } else {
                simd::assign(result, Real{0});
                bin.forEachSampleInBounds(
                    [&](const Sample& sample) { image.addSample(result, sample.rows, sample.columns); });
                result /= static_cast<Real>(bin.sampleCount());
                if (shareOutOfBounds > 0) {
                    result += static_cast<Real>(op.OutOfBoundsInputValue * shareOutOfBounds);
                }
            }
            simd::write(pixel, 0, result);
            if (!region.isDefined()) {
                pixel.markAllUndefined();
            }
        }
    });
}

} // namespace

void addRoiOperators(Registry& registry) {
    registry.add<RoiPooling>(checkPooling, roiPooling<double>, roiPooling<float>);
    registry.add<RoiAlign>([](const RoiAlign& op) { checkAlign(newestVersion(op)); },
                           [](const RoiAlign& op) { roiAlign<double>(newestVersion(op)); },
                           [](const RoiAlign& op) { roiAlign<float>(newestVersion(op)); });
    registry.add<RoiAlign1>(checkAlign, roiAlign<double>, roiAlign<float>);
    registry.add<RoiAlignGrad>(checkGradient, roiAlignGradients<double>, roiAlignGradients<float>);
}

} // namespace dmlref::ops
