#include "ops/reduction/group_tile.h"

#include "simd/grid.h"
#include "simd/tile.h"

#include <utility>

namespace dmlref::ops {
namespace {

/// Row-major positions of a view that are evenly spaced in memory.
struct Run {
    /// Counted from the start of the interval.
    Index first;
    Index count;
    Index offset;
    Index stride;
    Index strideInBlock;
};

/// The longest run that starts `done` positions into `interval`.
Run runAt(const Tensor& view, Interval interval, Index done, Index strideInBlock) {
    const Index position = interval.first + done;
    if (view.rank() == 1) {
        return {done, interval.count - done, view.offset + position * view.strides[0], view.strides[0], strideInBlock};
    }
    const Dims at = coordinatesOf(position, view.sizes);
    return {done, std::min(interval.count - done, view.sizes.back() - at.back()), view.offsetOf(at),
            view.strides.back(), strideInBlock};
}

/// As many bytes again, after `count` elements from `offset` on.
simd::Lookahead asManyAgain(const std::byte* data, DataType type, Index offset, Index count) {
    const std::uintptr_t next = reinterpret_cast<std::uintptr_t>(data) + bytesOf(type, offset + count);
    return {next, next + bytesOf(type, count)};
}

/// to = (from - shift) * scale * scales + biases, where the first two go by line and the others by position
template <typename T, typename Step, typename From, typename To>
void rescaleTwice(const simd::Grouped<T>& x, const Step& step, simd::Lines<From> from, simd::Lines<To> to) {
    simd::vectorized([&] {
        for (Index line = 0; line < x.lineCount; ++line) {
            const T shift = step.shift.values != nullptr ? step.shift.values[line] : step.shift.value;
            const T scale = step.scale.values != nullptr ? step.scale.values[line] : step.scale.value;
            simd::forEachLaneHere(x.lineLength, [=, values = from.line(line, 0), results = to.line(line, 0),
                                                 scales = step.scales, biases = step.biases](Index i) {
                results[i] = static_cast<To>((values[i] - shift) * scale * scales[i] + biases[i]);
            });
        }
    });
}

/// Likewise, where the other two each stay the same along runs of positions.
template <typename T, typename Step, typename From, typename To>
void rescaleRunsTwice(Interval batch, Interval positions, const Step& step, simd::Lines<From> from,
                      simd::Lines<To> to) {
    for (Index line = 0; line < batch.count; ++line) {
        const T shift = step.shift.values != nullptr ? step.shift.values[line] : step.shift.value;
        const T scale = step.scale.values != nullptr ? step.scale.values[line] : step.scale.value;
        for (Index done = 0, count = 0; done < positions.count; done += count) {
            count = positions.count - done;
            const auto valueOf = [&](const Arranged* tensor, T absent) {
                if (tensor == nullptr) {
                    return absent;
                }
                const Run run = runAt(tensor->positions, positions, done, 0);
                count = std::min(count, run.count);
                return tensor->groups.load<T>(runAt(tensor->groups, batch, line, 0).offset + run.offset);
            };
            const T factor = valueOf(step.runScales, 1);
            const T bias = valueOf(step.runBiases, -T{0});
            simd::forEachLane(count,
                              [=, values = &from.line(line, 0)[done], results = &to.line(line, 0)[done]](Index i) {
                                  results[i] = static_cast<To>((values[i] - shift) * scale * factor + bias);
                              });
        }
    }
}

} // namespace

template <ComputeType T>
simd::Block<T> GroupTile<T>::values() {
    if (source_.data != nullptr && !waiting_) {
        const simd::Grouped<T> x = groupedToOverwrite();
        simd::copyGrid({DataType::Float32, reinterpret_cast<std::byte*>(x.source.data), 0, x.source.pitch, 1},
                       {dataTypeOf<T>, reinterpret_cast<std::byte*>(x.data), 0, x.lineLength, 1}, x.lineCount,
                       x.lineLength);
    }
    finishRescale();
    return storage_.first(count());
}

template <ComputeType T>
simd::Grouped<T> GroupTile<T>::grouped() {
    finishRescale();
    const Index lineCount = groups_.linesAreGroups() ? batch_.count : positions_.count;
    const Index lineLength = groups_.linesAreGroups() ? positions_.count : batch_.count;
    return {storage_.data(), lineCount, lineLength,           groups_.linesAreGroups(),
            lookaheads_,     source_,   groups_.sumsAsLines()};
}

template <ComputeType T>
void GroupTile<T>::finishRescale([[maybe_unused]] simd::Lines<float> target) {
    if constexpr (std::floating_point<T>) {
        if (const std::optional<Rescale> step = std::exchange(waiting_, std::nullopt)) {
            const simd::Grouped<T> x = groupedToOverwrite();
            if (step->scales == nullptr && step->runScales == nullptr && step->runBiases == nullptr) {
                return simd::rescale(x, step->shift, step->scale, step->bias, target);
            }
            const simd::Lines<T> own{x.data, x.lineLength};
            const auto between = [&](auto from, auto to) {
                step->scales != nullptr ? rescaleTwice(x, *step, from, to)
                                        : rescaleRunsTwice<T>(batch_, positions_, *step, from, to);
            };
            const auto into = [&](auto to) { x.source.data != nullptr ? between(x.source, to) : between(own, to); };
            target.data != nullptr ? into(target) : into(own);
        }
    }
}

template <ComputeType T>
void GroupTile<T>::read(const Arranged& source) {
    waiting_.reset();
    source_ = linesIn(source);
    lookaheads_[0] =
        source_.data != nullptr ? following(source_) : transfer(source, storage_.first(count()), Direction::Read);
}

template <ComputeType T>
void GroupTile<T>::write(const Arranged& target) {
    if (const simd::Lines<float> lines = waiting_ ? linesIn(target) : simd::Lines<float>(); lines.data != nullptr) {
        finishRescale(lines);
        lookaheads_[1] = following(lines);
    } else {
        lookaheads_[1] = transfer(target, values(), Direction::Write);
    }
}

template <ComputeType T>
simd::Lines<float> GroupTile<T>::linesIn(const Arranged& tensor) const {
    // More lines than this, far apart, may compete for the same few places in the cache.
    constexpr Index mostDistantLines = 8;
    if (!std::floating_point<T> || tensor.groups.storage != DataType::Float32) {
        return {};
    }
    const Run groups = runAt(tensor.groups, batch_, 0, 0);
    const Run positions = runAt(tensor.positions, positions_, 0, 0);
    const Run& lines = groups_.linesAreGroups() ? groups : positions;
    const Run& line = groups_.linesAreGroups() ? positions : groups;
    const bool isReadInOrder = groups_.sumsAsLines() && !groups_.linesAreGroups();
    if (groups.count * positions.count != count() || line.stride != 1 ||
        (lines.stride != line.count && lines.count > mostDistantLines && !isReadInOrder)) {
        return {};
    }
    return {reinterpret_cast<float*>(tensor.groups.data) + lines.offset + line.offset, lines.stride};
}

template <ComputeType T>
simd::Lookahead GroupTile<T>::following(simd::Lines<float> lines) const {
    const bool hasGaps = !groups_.linesAreGroups() && lines.pitch != batch_.count;
    return asManyAgain(reinterpret_cast<const std::byte*>(lines.data), DataType::Float32, 0, hasGaps ? 0 : count());
}

template <ComputeType T>
simd::Lookahead GroupTile<T>::transfer(const Arranged& tensor, simd::Block<T> block, Direction direction) const {
    const Tensor& memory = tensor.groups;
    const bool linesAreGroups = groups_.linesAreGroups();
    simd::Lookahead next;
    const auto move = [&](const Run& rows, const Run& columns) {
        const simd::Grid inTensor{memory.storage, memory.data, rows.offset + columns.offset, rows.stride,
                                  columns.stride};
        const simd::Grid inBlock{dataTypeOf<T>, reinterpret_cast<std::byte*>(block.data()),
                                 rows.first * rows.strideInBlock + columns.first * columns.strideInBlock,
                                 rows.strideInBlock, columns.strideInBlock};
        if (direction == Direction::Read) {
            simd::copyGrid(inTensor, inBlock, rows.count, columns.count);
        } else {
            simd::copyGrid(inBlock, inTensor, rows.count, columns.count);
        }
        const Index moved = rows.count * columns.count;
        if ((rows.count - 1) * rows.stride + (columns.count - 1) * columns.stride == moved - 1) {
            next = asManyAgain(memory.data, memory.storage, inTensor.offset, moved);
        }
    };
    for (Index groupsDone = 0; groupsDone < batch_.count;) {
        const Run groups = runAt(tensor.groups, batch_, groupsDone, linesAreGroups ? positions_.count : 1);
        // Whole groups whose rows are scattered may lie close along another axis.
        const bool movesAtOnce =
            positions_.count == groups_.length() && tensor.positions.rank() > 1 && tensor.positions.stride(-1) > 1;
        if (movesAtOnce) {
            Tensor inTensor = tensor.positions.repeated(0, groups.count);
            inTensor.offset = groups.offset;
            inTensor.strides[0] = groups.stride;
            Tensor inBlock = block.shaped(inTensor.sizes);
            for (Index& stride : inBlock.strides) {
                stride *= linesAreGroups ? 1 : batch_.count;
            }
            inBlock.offset = groups.first * groups.strideInBlock;
            inBlock.strides[0] = groups.strideInBlock;
            direction == Direction::Read ? simd::copyTile(inTensor, inBlock) : simd::copyTile(inBlock, inTensor);
        }
        for (Index positionsDone = 0; positionsDone < positions_.count && !movesAtOnce;) {
            const Run positions = runAt(tensor.positions, positions_, positionsDone, linesAreGroups ? 1 : batch_.count);
            linesAreGroups ? move(groups, positions) : move(positions, groups);
            positionsDone += positions.count;
        }
        groupsDone += groups.count;
    }
    return next;
}

template class GroupTile<double>;
template class GroupTile<float>;
template class GroupTile<std::int64_t>;
template class GroupTile<std::uint64_t>;

} // namespace dmlref::ops
