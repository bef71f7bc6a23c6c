#include "simd/runs.h"

#include "core/parallel.h"
#include "simd/map.h"
#include "simd/order.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"

#include <algorithm>
#include <array>

namespace dmlref::simd {
namespace {

constexpr Index mostOperands = 7;

/// A row is worth a call of its own from this many elements on.
constexpr Index shortestRow = 256;

/// An operand as the loop sees it.
struct Walk {
    /// Merged, in the output's memory order.
    Tensor view;
    DataType type;
    /// Whether its rows can be used where they lie.
    bool isDirect;
    /// After how many elements it repeats, if soon; else 0.
    Index period = 0;

    Walk() = default;
    Walk(const Tensor& merged, DataType wanted, bool givesSingleValues)
        : view(merged), type(wanted),
          isDirect(givesSingleValues || (view.storage == type && view.strides.back() == 1 &&
                                         (view.rank() == 1 || view.sizes.back() >= shortestRow))) {
        if (const Index inner = view.sizes.from(1).product();
            !isDirect && view.strides[0] == 0 && inner <= blockLength) {
            period = inner;
        }
    }
};

void walkRange(std::span<const Walk> walks, std::size_t outputs, Index begin, Index end,
               FunctionRef<void(std::byte* const*, Index)> body) {
    // A repeating operand is laid out once, a period longer than a block, so that a run may start anywhere in it.
    alignas(64) std::byte buffers[mostOperands][2 * blockLength * sizeof(double)];
    const bool areAllDirect = std::all_of(walks.begin(), walks.end(), [](const Walk& walk) { return walk.isDirect; });
    const bool areNarrow =
        std::all_of(walks.begin(), walks.end(), [](const Walk& walk) { return bitsOf(walk.type) <= 32; });
    const Index longest = std::min(end - begin, areAllDirect ? end : areNarrow ? 2 * blockLength : blockLength);
    for (std::size_t i = 0; i < walks.size(); ++i) {
        if (walks[i].period != 0) {
            readAs(walks[i].view, 0, walks[i].type, buffers[i],
                   std::min(longest + walks[i].period, walks[i].view.count()));
        }
    }
    for (Index first = begin, count = 0; first < end; first += count) {
        std::byte* runs[mostOperands];
        count = std::min(longest, end - first);
        for (std::size_t i = 0; i < walks.size(); ++i) {
            const Walk& walk = walks[i];
            runs[i] = buffers[i] + (walk.period > 1 ? bytesOf(walk.type, first % walk.period) : 0);
            if (walk.isDirect && walk.view.rank() == 1) {
                runs[i] = walk.view.data + bytesOf(walk.type, walk.view.offset + first * walk.view.strides[0]);
            } else if (walk.isDirect) {
                const Dims at = coordinatesOf(first, walk.view.sizes);
                runs[i] = walk.view.data + bytesOf(walk.type, walk.view.offsetOf(at));
                count = std::min(count, walk.view.sizes.back() - at.back());
            }
        }
        for (std::size_t i = outputs; i < walks.size(); ++i) {
            if (!walks[i].isDirect && walks[i].period == 0) {
                readAs(walks[i].view, first, walks[i].type, runs[i], count);
            }
        }
        body(runs, count);
        for (std::size_t i = 0; i < outputs; ++i) {
            if (!walks[i].isDirect) {
                writeAs(walks[i].view, first, walks[i].type, runs[i], count);
            }
        }
    }
}

template <typename T>
Block<T> blockAt(std::byte* run, Index count) {
    return {reinterpret_cast<T*>(run), count};
}

Tensor inOrderOf(const Tensor& output, const Tensor& tensor) {
    return tensor.broadcastTo(output.sizes).permuted(memoryOrder(output)).merged();
}

/// With `lastRepeats`, the last operand has long rows that each repeat one value, and its run is just that value.
void walkRuns(std::span<const RunOperand> operands, std::size_t outputs, bool lastRepeats,
              FunctionRef<void(std::byte* const*, Index)> body) {
    const Tensor& output = operands[0].tensor;
    const Index count = output.count();
    const auto liesReady = [&](const RunOperand& operand) {
        return operand.tensor.storage == operand.type && operand.tensor.isPacked() && operand.tensor.count() == count;
    };
    if (count <= blockLength && std::all_of(operands.begin(), operands.end(), liesReady)) {
        std::array<std::byte*, mostOperands> runs;
        for (std::size_t i = 0; i < operands.size(); ++i) {
            runs.at(i) = operands[i].tensor.data + bytesOf(operands[i].type, operands[i].tensor.offset);
        }
        return body(runs.data(), count);
    }
    std::array<Walk, mostOperands> walks;
    for (std::size_t i = 0; i < operands.size(); ++i) {
        walks.at(i) = {inOrderOf(output, operands[i].tensor), operands[i].type,
                       lastRepeats && i + 1 == operands.size()};
        walks[i].period = i < outputs ? 0 : walks[i].period;
    }
    parallelFor(ceilDivide(count, blockLength), blockLength, [&](Index begin, Index end) {
        walkRange(std::span(walks).first(operands.size()), outputs, begin * blockLength,
                  std::min(count, end * blockLength), body);
    });
}

} // namespace

void forEachRun(std::span<const RunOperand> operands, FunctionRef<void(std::byte* const*, Index)> body,
                std::size_t outputs) {
    walkRuns(operands, outputs, false, body);
}

template <std::floating_point T>
void mapFunction(Unary function, const Tensor& input, const Tensor& output) {
    const RunOperand operands[] = {{output, dataTypeOf<T>}, {input, dataTypeOf<T>}};
    forEachRun(operands, [&](std::byte* const* runs, Index count) {
        kernelsFor<T>().apply(function, blockAt<T>(runs[0], count), blockAt<T>(runs[1], count));
    });
}

template <ComputeType T>
void mapOperation(Binary operation, const Tensor& a, const Tensor& b, const Tensor& output) {
    bool repeats = output.count() > blockLength && bitsOf(b.storage) >= 8;
    if (repeats) {
        const Tensor right = inOrderOf(output, b);
        repeats = right.strides.back() == 0 && right.sizes.back() >= shortestRow / 2;
    }
    const RunOperand operands[] = {
        {output, dataTypeOf<T>}, {a, dataTypeOf<T>}, {b, repeats ? b.storage : dataTypeOf<T>}};
    walkRuns(operands, 1, repeats, [&](std::byte* const* runs, Index count) {
        combine(operation, blockAt<T>(runs[0], count), blockAt<T>(runs[1], count),
                repeats ? BlockOrValue<T>(loadElement<T>(b.storage, runs[2], 0)) : blockAt<T>(runs[2], count));
    });
}

template void mapFunction<double>(Unary, const Tensor&, const Tensor&);
template void mapFunction<float>(Unary, const Tensor&, const Tensor&);
template void mapOperation<double>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<float>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<std::int64_t>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<std::uint64_t>(Binary, const Tensor&, const Tensor&, const Tensor&);

} // namespace dmlref::simd
