// Operators that read an image between its pixels.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

Dims imageSizes(Draft& draft, Index rank, Index elements) {
    return draft.plan == nullptr
               ? draft.sizes(rank, elements)
               : draft.plan->last(rank, {outer("batch"), outer("channels"), tiled("height"), tiled("width")});
}

void upsample(Draft& draft) {
    const Index width = draft.plan == nullptr ? draft.random.between(1, 3) : draft.plan->number("scale", {2, 3});
    const Index height = draft.plan == nullptr ? draft.random.between(1, 3) : width;
    Dims sizes = imageSizes(draft, draft.rankOf("InputTensor"), draft.budget / (width * height));
    draft.setList("ScaleSize", {width, height});
    draft.tensor("InputTensor", sizes);
    sizes[sizes.size() - 2] *= height;
    sizes.back() *= width;
    draft.tensor("OutputTensor", sizes);
}

/// Appends x1, y1, x2, y2 for pixels of the image, each moved by up to a quarter, before division by the scales.
void appendRegion(Draft& draft, const Dims& image, double scaleX, double scaleY, std::vector<double>& regions) {
    Random& random = draft.random;
    const Index left = random.below(image[3]);
    const Index top = random.below(image[2]);
    const Dims corners = {left, top, random.between(left, image[3] - 1), random.between(top, image[2] - 1)};
    for (Index corner = 0; corner < 4; ++corner) {
        const double shift = random.uniform(0.03, 0.12) + (corner < 2 ? 0 : 0.12);
        regions.push_back((static_cast<double>(corners[corner]) + shift) / (corner % 2 == 0 ? scaleX : scaleY));
    }
}

void roiPooling(Draft& draft, const Dims& image, const Dims& pooled) {
    const double scale = draft.random.pick({1.0, 0.5, 0.25});
    std::vector<double> regions;
    for (Index region = 0; region < pooled[0]; ++region) {
        regions.push_back(static_cast<double>(draft.random.below(image[0])));
        appendRegion(draft, image, scale, scale, regions);
    }
    draft.setNumber("SpatialScale", scale);
    draft.setList("PooledSize", {pooled[3], pooled[2]});
    draft.tensor("InputTensor", image);
    draft.tensor("ROITensor", {pooled[0], 5}, listed(std::move(regions)));
    draft.tensor("OutputTensor", pooled);
    draft.specials = allSpecialsButNan;
}

void roiAlign(Draft& draft, const Dims& image, Dims pooled) {
    Random& random = draft.random;
    const bool takesMaximum = draft.choice<ReduceFunction>("ReductionFunction") == ReduceFunction::Max;
    const bool givesRegionGradient = draft.has("OutputROIGradientTensor");
    // Corner alignment and the regions' gradient are known only as TensorFlow uses them: one sample, no offsets.
    const bool alignsCorners = givesRegionGradient || draft.flag("AlignRegionsToCorners");
    if (alignsCorners) {
        draft.set("AlignRegionsToCorners", 1);
        pooled = {pooled[0], pooled[1], pooled[2] + 1, pooled[3] + 1};
    }
    if (draft.hasField("InputPixelOffset")) {
        draft.setNumber("InputPixelOffset", alignsCorners ? 0 : random.pick({0.5, 0.0}));
        draft.setNumber("OutputPixelOffset", alignsCorners ? 0 : -0.5);
    }
    const Index samples = alignsCorners ? 1 : random.between(1, 3);
    draft.set("MinimumSamplesPerOutput", samples);
    draft.set("MaximumSamplesPerOutput", alignsCorners ? 1 : random.pick<Index>({samples, samples + 1, UINT32_MAX}));

    const double scaleX = random.pick({1.0, 0.5, 0.25});
    const double scaleY = random.oneIn(2) ? scaleX : 2.0;
    std::vector<double> regions;
    for (Index region = 0; region < pooled[0]; ++region) {
        // One pixel less keeps every sample inside the image, whose exact limits are an open point.
        appendRegion(draft, {1, 1, image[2] - 1, image[3] - 1}, scaleX, scaleY, regions);
        if (!draft.is(RoiAlignGrad) && random.oneIn(8)) { // or far outside it
            regions.end()[-4] = -9 / scaleX;
            regions.end()[-2] = -4 / scaleX;
        }
    }
    draft.setNumber("SpatialScaleX", scaleX);
    draft.setNumber("SpatialScaleY", scaleY);
    draft.tensor("InputTensor", image, subject(takesMaximum ? 0.25 : -4, 4));
    draft.tensor("ROITensor", {pooled[0], 4}, listed(std::move(regions)));
    draft.tensor("BatchIndicesTensor", {pooled[0]}, within(0, static_cast<double>(image[0] - 1)));
    if (!draft.is(RoiAlignGrad)) {
        return draft.tensor("OutputTensor", pooled);
    }
    draft.tensor("InputGradientTensor", pooled, weights(2));
    draft.tensor("OutputGradientTensor", image);
    draft.setPresent("OutputGradientTensor", draft.has("OutputGradientTensor") || !givesRegionGradient);
    draft.setPresent("InputTensor", draft.has("InputTensor") || takesMaximum || givesRegionGradient);
    draft.outputSizeIsDetermined = false;
}

} // namespace

void resamplingRecipe(Draft& draft) {
    if (draft.is(Upsample2d)) {
        return upsample(draft);
    }
    Random& random = draft.random;
    const bool isGradient = draft.hasField("InputGradientTensor");
    const char* originalName = isGradient ? "OutputGradientTensor" : "InputTensor";
    const Dims original = imageSizes(draft, draft.rankOf(originalName), draft.budget / 2);
    const bool isPlanned = draft.plan != nullptr;
    const bool scalesEveryAxis = !isPlanned && random.oneIn(4);
    const bool centresPixels = isPlanned || !random.oneIn(3);
    const float plannedScale = isPlanned ? static_cast<float>(draft.plan->number("percent", {200, 75, 130})) / 100 : 0;
    Dims resampled = original;
    for (Index axis = 0; axis < original.size(); ++axis) {
        const bool isScaled = scalesEveryAxis || axis >= original.size() - 2;
        const float scale = !isScaled   ? 1
                            : isPlanned ? plannedScale
                                        : random.pick({0.25F, 0.4F, 0.5F, 0.75F, 1.0F, 1.3F, 1.5F, 2.0F, 3.0F});
        resampled[axis] = std::max<Index>(1, static_cast<Index>(static_cast<double>(original[axis]) * scale));
        draft["Scales"].numbers.push_back(scale);
        if (draft.hasField("InputPixelOffsets")) {
            // The gradients exchange the two offsets.
            const float inputOffset = centresPixels ? 0.5F : random.pick({0.0F, 0.0F, 0.125F, 1.0F});
            draft[isGradient ? "OutputPixelOffsets" : "InputPixelOffsets"].numbers.push_back(inputOffset);
            draft[isGradient ? "InputPixelOffsets" : "OutputPixelOffsets"].numbers.push_back(centresPixels ? -0.5F : 0);
        }
    }
    draft.tensor(originalName, original);
    draft.tensor(isGradient ? "InputGradientTensor" : "OutputTensor", resampled);
    draft.outputSizeIsDetermined = false;
}

void roiRecipe(Draft& draft) {
    Plan* const plan = draft.plan;
    const Dims planes =
        plan == nullptr ? draft.sizes(2, 6) : plan->last(2, {outer("batch", 1, 200), tiled("channels", 1, 16400)});
    // FLOAT16 has no fractions of larger coordinates.
    const Dims pixels = plan == nullptr ? draft.sizes(2, draft.budget / planes.product())
                                        : plan->last(2, {outer("height", 3, 200), outer("width", 3, 200)});
    const Dims image = planes.followedBy({pixels[0] + 2, pixels[1] + 2});
    const Dims outputs =
        plan == nullptr
            ? draft.sizes(3, draft.budget / 4 / planes[1])
            : plan->last(3, {tiled("regions", 2), outer("pooled-height", 1, 1100), outer("pooled-width", 1, 1100)});
    const Dims pooled = {outputs[0], planes[1], outputs[1], outputs[2]};
    if (draft.is(RoiPooling)) {
        roiPooling(draft, image, pooled);
    } else {
        roiAlign(draft, image, pooled);
    }
}

} // namespace dmlref::generate
