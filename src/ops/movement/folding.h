// The geometry of FOLD and UNFOLD.
#pragma once

#include "ops/descs.h"
#include "ops/pooling/windows.h"
#include "ops/reading.h"
#include "ops/rules.h"

namespace dmlref::ops {

/// An image [N, C, spatial...] and the column tensor [N, C * taps, blocks] of its windows.
struct Folding {
    const Tensor& image;
    const Tensor& columns;
    WindowFields fields;

    /// [N, C, blocks...]. An axis whose window does not fit has no blocks.
    Dims blockCounts() const {
        const Windows geometry(image.sizes, image.sizes, fields);
        Dims counts = image.sizes;
        for (Index axis = 2; axis < image.rank(); ++axis) {
            const simd::WindowAxis& along = geometry[axis];
            const Index room = along.imageSize + fields.endPadding[axis - 2] - 1 - along.position(0, along.taps - 1);
            counts[axis] = room < 0 ? 0 : room / along.stride + 1;
        }
        return counts;
    }

    void check() const {
        requireDimensionCount(std::ssize(fields.sizes), image.rank() - 2,
                              fmt::format("the rank of {} minus 2", image.name));
        byOurReading([&] {
            requirePositive("WindowSizes", fields.sizes);
            requirePositive("Strides", fields.strides);
            requirePositive("Dilations", fields.dilations);
        });
        const Dims counts = blockCounts();
        require(!counts.contains(0), "WindowSizes", Dims(fields.sizes),
                "with Dilations {}, the window must fit the padded image, and {}.Sizes is {}", Dims(fields.dilations),
                image.name, image.sizes);
        Index rows = image.size(1);
        Index blocks = 1;
        for (Index axis = 2; axis < image.rank(); ++axis) {
            requireOfSizes(fields.sizes[axis - 2] <= UINT32_MAX / rows && counts[axis] <= UINT32_MAX / blocks, columns,
                           "WindowSizes {} and block counts {} would need sizes of more than 32 bits",
                           Dims(fields.sizes), counts.from(2));
            rows *= fields.sizes[axis - 2];
            blocks *= counts[axis];
        }
        requireSizes(columns, Dims::filled(columns.rank() - 3, 1).followedBy({image.size(0), rows, blocks}),
                     "[N, C * product of WindowSizes, number of blocks]");
    }

    /// One window for each tap, over the elements which that tap visits.
    Windows taps() const { return Windows(image.sizes, blockCounts(), fields).byTap(); }

    /// The columns as [taps..., N, C, blocks...], with leading axes like those of taps().counts().
    Tensor columnsByTap() const {
        const Dims tapCounts = Dims{1, 1}.followedBy(fields.sizes);
        const Dims blocks = blockCounts();
        const Tensor flat = columns.withRank(3).split(1, tapCounts.product()); // [N, C, taps, blocks]
        const auto stridesWithin = [&](const Dims& sizes, Index flatAxis) {
            Dims strides = packedStrides(sizes);
            for (Index& stride : strides) {
                stride *= flat.stride(flatAxis);
            }
            return strides;
        };
        Tensor view = flat;
        view.sizes = tapCounts.followedBy(blocks);
        view.strides = stridesWithin(tapCounts, 2).followedBy(flat.strides.first(2));
        view.strides = view.strides.followedBy(stridesWithin(blocks.from(2), 3));
        return view;
    }
};

template <typename Desc>
Folding foldingOf(const Desc& op) {
    const WindowFields fields{op.WindowSizes, op.Strides, op.Dilations, op.StartPadding, op.EndPadding};
    return std::is_same_v<Desc, Unfold> ? Folding{op.InputTensor, op.OutputTensor, fields}
                                        : Folding{op.OutputTensor, op.InputTensor, fields};
}

} // namespace dmlref::ops
