#include "ops/linear/terms.h"

#include "model/stop.h"
#include "ops/box.h"
#include "simd/tile.h"
#include "simd/transfer.h"
#include "simd/window.h"

namespace dmlref::ops {
namespace {

using model::Lines;

/// One matrix of an output, whose element (row, column) is at position first + row * columns + column.
struct Product {
    Index first;
    Index rows;
    Index columns;
    /// The sizes of the axes along which the terms lie.
    Dims depth;
    /// Fills one line with a row of the left factor.
    FunctionRef<void(Index row, Lines&, Index line)> readRow;
    /// Fills all lines with columns of the right factor.
    FunctionRef<void(Index firstColumn, Lines&)> readColumns;
};

void multiplyTile(const Product& product, const Box& tile, Limits& output, const Bounding& on, const ProductUse& use) {
    const auto positionOf = [&](Index row, Index column) { return product.first + row * product.columns + column; };
    const Index end = tile.start[1] + tile.sizes[1];
    std::vector<Index> rows;
    Index wanted = 0;
    Index firstColumn = end;
    Index lastColumn = 0;
    for (Index row = tile.start[0]; row < tile.start[0] + tile.sizes[0]; ++row) {
        const Index first =
            output.nextWanted(positionOf(row, tile.start[1]), positionOf(row, end)) - positionOf(row, 0);
        if (first < end) {
            rows.push_back(row);
            wanted += output.wantedAmong(positionOf(row, first), end - first);
            firstColumn = std::min(firstColumn, first);
            for (Index column = end - 1; column > lastColumn; --column) {
                lastColumn = output.isWanted(positionOf(row, column)) ? column : lastColumn;
            }
        }
    }
    if (rows.empty()) {
        return;
    }
    Lines left(std::ssize(rows), product.depth.product());
    Lines right(lastColumn + 1 - firstColumn, left.length());
    for (Index line = 0; line < left.count(); ++line) {
        product.readRow(rows[line], left, line);
    }
    product.readColumns(firstColumn, right);
    left.finish(on.arithmetic());
    right.finish(on.arithmetic());
    if (on.depth() == model::Depth::Floors) {
        const model::ProductFloors floors(left, right, on.arithmetic(), use.scale);
        const simd::Scratch<double> values(right.count());
        for (Index line = 0; line < left.count(); ++line) {
            simd::read(output.exact(), positionOf(rows[line], firstColumn), values);
            floors.convert(line, values);
            output.setFloors(positionOf(rows[line], firstColumn), values);
        }
        return;
    }
    const model::ProductSums sums(left, right, on.arithmetic(), on.depth(), laneStridesOf(product.depth),
                                  6 * wanted < left.count() * right.count());
    const Index costPerSum = on.depth() == model::Depth::Orders ? left.length() : 1;
    parallelForEach(left.count(), costPerSum * right.count(), [&](Index line) {
        for (Index column = firstColumn; column <= lastColumn; ++column) {
            if (const Index i = positionOf(rows[line], column); output.isWanted(i)) {
                model::throwIfStopped();
                use.finish(i, rows[line], column, [&](const model::Epilogue& epilogue) {
                    return sums.at(line, column - firstColumn, epilogue);
                });
            }
        }
    });
}

void multiply(const Product& product, Limits& output, const Bounding& on, const ProductUse& use) {
    if (!output.wantsAny(product.first, product.rows * product.columns)) {
        return;
    }
    // Enough lines to repay reading the other factor, in a few MiB.
    const Index depth = product.depth.product();
    const Index side = std::clamp<Index>((1 << 20) / depth, 1, 256);
    const Dims tile{std::min(side, product.rows), std::min(side, product.columns)};
    parallelForTiles({product.rows, product.columns}, tile, tile.product() * (depth + 64),
                     [&](const Box& box) { multiplyTile(product, box, output, on, use); });
}

/// Which input element each tap of a convolution reads, along one spatial axis.
struct AxisTaps {
    simd::WindowAxis windows;
    bool isBackward;

    /// -1 for padding. BACKWARD adds input[i] * filter[tap] to the output at which FORWARD would read for i.
    Index inputOf(Index output, Index tap) const {
        const Index reach = output - windows.position(0, tap);
        const Index position = !isBackward                   ? windows.position(output, tap)
                               : reach % windows.stride == 0 ? reach / windows.stride
                                                             : -1;
        return output < windows.count && position >= 0 && position < windows.imageSize ? position : -1;
    }
};

/// Fills a line with what the taps read for one output position: channel after channel, tap after tap.
void readPatch(const Input& image, std::span<const AxisTaps> axes, const Dims& position, double zeroPoint, Lines& lines,
               Index line) {
    Dims taps;
    for (const AxisTaps& axis : axes) {
        taps.append(axis.windows.taps);
    }
    const Index tapCount = taps.product();
    const Tensor& tensor = image.tensor;
    const simd::Block<double> patch = lines.values().row(line);
    simd::assign(patch, 0);
    Dims tap = Dims::filled(taps.size(), 0);
    for (Index index = 0; index < tapCount; ++index, advance(tap, taps)) {
        Index offset = tensor.offset;
        bool isInside = true;
        for (Index axis = 0; axis < taps.size() && isInside; ++axis) {
            const Index at = axes[axis].inputOf(position[axis], tap[axis]);
            isInside = at >= 0;
            offset += at * tensor.strides[axis + 1];
        }
        for (Index k = index; isInside && k < patch.size(); k += tapCount, offset += tensor.strides[0]) {
            patch[k] = numberAt(tensor, offset) - zeroPoint;
            if (image.errors != nullptr) {
                lines.setError(line, k, image.errorAt(offset));
            }
        }
    }
}

void subtract(const std::function<double(Index)>& zeroPoint, Index of, simd::Block<double> line) {
    if (zeroPoint) {
        line -= zeroPoint(of);
    }
}

} // namespace

void readLines(const Input& input, Lines& lines, Index first) {
    const simd::Matrix<double> target = lines.values().rowRange(first, input.tensor.count() / lines.length());
    if (input.tensor.sizes == Dims{target.rows, target.columns}) {
        simd::copyTile(input.tensor, target.tensor());
    } else {
        for (Index line = 0; line < target.rows; ++line) {
            simd::read(input.tensor, line * target.columns, target.row(line));
        }
    }
    if (input.errors != nullptr) {
        Index line = first;
        Index k = 0;
        forEachOffset(input.tensor, [&](Index offset) {
            lines.setError(line, k, input.errorAt(offset));
            if (++k == lines.length()) {
                k = 0;
                ++line;
            }
        });
    }
}

void multiplyWanted(const Input& a, const Input& b, const ZeroPoints& zeroPoints, Limits& output, const Bounding& on,
                    const ProductUse& use) {
    const Index rows = a.tensor.size(-2);
    const Index columns = b.tensor.size(-1);
    const Dims batches = a.tensor.sizes.first(a.tensor.rank() - 2);
    parallelForEach(batches.product(), rows * columns * 64, [&](Index index) {
        const Dims batch = coordinatesOf(index, batches);
        const auto readRow = [&](Index row, Lines& lines, Index line) {
            readLines(a.viewed(a.tensor.at(batch).select(0, row)), lines, line);
            subtract(zeroPoints.left, row, lines.values().row(line));
        };
        const auto readColumns = [&](Index first, Lines& lines) {
            readLines(b.viewed(b.tensor.at(batch).transposed().slice(0, first, lines.count())), lines);
            for (Index line = 0; line < lines.count(); ++line) {
                subtract(zeroPoints.right, first + line, lines.values().row(line));
            }
        };
        multiply({index * rows * columns, rows, columns, {a.tensor.size(-1)}, readRow, readColumns}, output, on, use);
    });
}

void convolveWanted(const ConvolutionShape& shape, const ConvolutionKind& kind, const ZeroPoints& zeroPoints,
                    Limits& output, const Bounding& on, const ProductUse& use) {
    const bool isBackward = kind.direction == ConvolutionDirection::Backward;
    const Input input = on.input(shape.input.split(1, shape.input.size(1) / shape.groups));
    const Input filter = on.input(shape.filter);
    const Dims plane = output.sizes().from(2);
    // [group, output channel, input channel, taps...]
    Tensor weights = shape.filter.split(0, shape.filter.size(0) / shape.groups);
    weights = isBackward ? weights.transposed(1, 2) : weights;
    std::vector<AxisTaps> axes;
    for (Index axis = 0; axis < plane.size(); ++axis) {
        weights = kind.mode == ConvolutionMode::Convolution ? weights.reversed(axis + 3) : weights;
        const Index computed = plane[axis] - (kind.outputPadding.empty() ? 0 : kind.outputPadding[axis]);
        axes.push_back({{shape.input.size(axis + 2), computed, weights.size(axis + 3), shape.strides[axis],
                         shape.dilations[axis], -shape.startPadding[axis]},
                        isBackward});
    }
    const Index channels = weights.size(1);
    const double inputZeroPoint = zeroPoints.right ? zeroPoints.right(0) : 0;
    parallelForEach(output.sizes()[0] * shape.groups, channels * plane.product() * 64, [&](Index index) {
        const Index group = index % shape.groups;
        const Input image = input.viewed(input.tensor.at({index / shape.groups, group}));
        const auto readRow = [&](Index channel, Lines& lines, Index line) {
            readLines(filter.viewed(weights.at({group, channel})), lines, line);
            subtract(zeroPoints.left, group * channels + channel, lines.values().row(line));
        };
        const auto readColumns = [&](Index first, Lines& lines) {
            Dims position = coordinatesOf(first, plane);
            for (Index line = 0; line < lines.count(); ++line, advance(position, plane)) {
                readPatch(image, axes, position, inputZeroPoint, lines, line);
            }
        };
        const auto finish = [&](Index i, Index channel, Index position, SumWith sum) {
            use.finish(i, group * channels + channel, position, sum);
        };
        multiply({index * channels * plane.product(), channels, plane.product(), weights.sizes.from(2), readRow,
                  readColumns},
                 output, on, {finish, use.scale});
    });
}

} // namespace dmlref::ops
