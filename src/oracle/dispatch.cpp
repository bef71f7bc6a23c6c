#include "oracle/dispatch.h"

#include "model/stop.h"
#include "simd/transfer.h"

#include <algorithm>
#include <random>

namespace dmlref::oracle {
namespace {

using model::Error;
using ops::Limits;
using ops::Work;

OperatorDesc withPackedOutputs(OperatorDesc desc) {
    for (std::size_t field = 0; field < desc.fields.size(); ++field) {
        if (desc.schema->fields[field].kind == FieldKind::Output) {
            for (TensorDesc& tensor : desc.fields[field].tensors) {
                tensor = TensorDesc::of(tensor.type, tensor.sizes);
            }
        }
    }
    return desc;
}

/// The type of its first float output, or else of its first float input, decides how an operator computes.
model::Arithmetic arithmeticOf(const ops::Operator& op, model::Allowances allowances) {
    std::optional<DataType> type;
    bool hasNarrowOperands = false;
    for (const std::span<const Slot> slots : {op.outputs(), op.inputs()}) {
        for (const Slot& slot : slots) {
            if (slot.tensor != nullptr && isFloat(slot.tensor->type)) {
                type = type.value_or(slot.tensor->type);
                hasNarrowOperands = hasNarrowOperands || isNarrowFloat(slot.tensor->type);
            }
        }
    }
    return {allowances, type.value_or(DataType::Float32), hasNarrowOperands};
}

std::vector<Memory> memoryOf(std::span<const std::unique_ptr<Limits>> outputs) {
    std::vector<Memory> memory;
    for (const std::unique_ptr<Limits>& output : outputs) {
        const Tensor exact = output ? output->exact() : Tensor();
        memory.push_back({.data = exact.data, .storage = exact.storage, .undefined = exact.undefined});
    }
    return memory;
}

/// False where each stride steps over all that the smaller ones reach.
bool mayShareOffsets(const Tensor& view) {
    std::vector<std::pair<Index, Index>> axes;
    for (Index axis = 0; axis < view.rank(); ++axis) {
        axes.emplace_back(view.strides[axis], view.sizes[axis]);
    }
    std::sort(axes.begin(), axes.end());
    Index reach = 0;
    for (const auto& [stride, size] : axes) {
        if (size > 1 && stride <= reach) {
            return true;
        }
        reach += stride * (size - 1);
    }
    return false;
}

/// Strides may put several elements of an output in one place, and any of them may be written last.
void markSharedOffsets(const Tensor& view, const Limits& output) {
    if (!mayShareOffsets(view)) {
        return;
    }
    std::vector<std::pair<Index, Index>> places;
    for (Index i = 0; i < output.count(); ++i) {
        places.emplace_back(view.offsetOf(coordinatesOf(i, view.sizes)), i);
    }
    std::sort(places.begin(), places.end());
    for (std::size_t next = 1; next < places.size(); ++next) {
        if (places[next - 1].first == places[next].first) {
            output.exact().markUndefined(places[next - 1].second);
            output.exact().markUndefined(places[next].second);
        }
    }
}

/// Runs come in pairs that move each element in opposite directions. In the first pair all go one way, in the second
/// each input goes the other way than the one before, and in the rest each element goes its own.
constexpr int disturbedRuns = 16;

/// A limit is this many times the largest change that those runs show.
constexpr double safetyFactor = 2;

void disturb(const Tensor& values, const ops::PackedError* errors, int run, bool isOddInput) {
    std::minstd_rand bits(static_cast<unsigned>(run / 2 * 2 + (isOddInput ? 2 : 1)));
    for (Index i = 0; i < values.count(); ++i) {
        if (!errors[i].isZero()) {
            const bool differs = run >= 4 ? (bits() >> 8 & 1) != 0 : run >= 2 && isOddInput;
            const double step = (differs == (run % 2 == 0) ? -1 : 1) * errors[i].unpacked().limit();
            const double value = values.load<double>(i);
            // Anything can stand where the limit is infinite.
            values.store(i, std::isfinite(step) ? value + step
                            : run == 0          ? NAN
                            : run % 4 == 3      ? std::floor(run / 4.0)
                                                : step);
        }
    }
}

} // namespace

Dispatch::Dispatch(const OperatorDesc& desc, std::vector<Intermediate> inputs, std::span<const Bytes> initial,
                   model::Allowances allowances)
    : desc_(desc), op_(withPackedOutputs(desc)), work_(ops::workOf(desc)), arithmetic_(arithmeticOf(op_, allowances)),
      inputs_(std::move(inputs)) {
    model::throwIfStopped();
    isWide_ =
        std::any_of(inputs_.begin(), inputs_.end(), [](auto& input) { return input.storage() == DataType::Float64; });
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
        // A kernel that copies bits needs the same storage on both sides.
        const TensorDesc* tensor = op_.inputs()[slot].tensor;
        if (isWide_ && !rounds() && tensor != nullptr && isFloat(tensor->type)) {
            inputs_[slot] = inputs_[slot].widened(*tensor);
        }
        memory_.push_back({.data = inputs_[slot].data(), .storage = inputs_[slot].storage()});
    }
    for (const Bytes bytes : initial) {
        initial_.emplace_back(bytes.begin(), bytes.end());
    }
    outputs_ = run(memory_);
    const std::vector<Slot> slots = slotsOf(desc, FieldKind::Output);
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        if (outputs_[slot]) {
            markSharedOffsets(slots[slot].tensor->view(), *outputs_[slot]);
        }
    }
}

Dispatch::Outputs Dispatch::run(std::span<const Memory> inputs) const {
    Outputs outputs;
    for (const Slot& slot : slotsOf(desc_, FieldKind::Output)) {
        const std::vector<std::byte>& initial = initial_[outputs.size()];
        std::unique_ptr<Limits>& output = outputs.emplace_back();
        if (const TensorDesc* tensor = slot.tensor) {
            const bool isUnrounded = isFloat(tensor->type) && (rounds() || isWide_);
            output = std::make_unique<Limits>(tensor->type, Dims(tensor->sizes),
                                              isUnrounded ? DataType::Float64 : tensor->type);
            if (!initial.empty()) {
                simd::copy(tensor->view(initial.data()), output->exact());
            }
        }
    }
    op_.run(inputs, memoryOf(outputs));
    return outputs;
}

void Dispatch::allow(model::Allowances allowances) {
    arithmetic_ = arithmeticOf(op_, allowances);
    for (const std::unique_ptr<Limits>& output : outputs_) {
        if (output) {
            output->forgetAlternatives();
        }
    }
}

void Dispatch::bound(model::Depth depth) {
    ops::Bounding on(arithmetic_, depth);
    bool wantsAny = false;
    for (const std::unique_ptr<Limits>& output : outputs_) {
        if (output) {
            on.addOutput(*output);
            wantsAny = wantsAny || output->wantsAny();
        }
    }
    if (!wantsAny) {
        return;
    }
    const ops::Definition& definition = ops::Definitions::of(desc_.type());
    if (depth == model::Depth::Floors) {
        return definition.bound(op_.bind(memory_, memoryOf(outputs_)), on);
    }
    std::vector<Index> uncertain;
    for (Index slot = 0; slot < std::ssize(inputs_); ++slot) {
        if (inputs_[slot].errors() != nullptr) {
            on.addErrors(inputs_[slot].data(), inputs_[slot].errors());
            uncertain.push_back(slot);
        }
    }
    for (const std::unique_ptr<Limits>& output : outputs_) {
        // What a definition leaves alone must not keep the errors of an earlier round.
        if (output && (!uncertain.empty() || !rounds())) {
            output->forgetWanted();
        }
    }
    const bool isPlainMove = work_ == Work::Moves && definition.work != Work::Moves;
    if (definition.bound && !isPlainMove) {
        const std::vector<Memory> results = memoryOf(outputs_);
        definition.bound(op_.bind(memory_, results), on);
    }
    isEstimate_ = isEstimate_ || definition.isEstimate;

    const auto isFloatOutput = [](const Slot& slot) { return slot.tensor == nullptr || isFloat(slot.tensor->type); };
    const bool movesFloats =
        work_ == Work::Moves && isWide_ && std::all_of(op_.outputs().begin(), op_.outputs().end(), isFloatOutput);
    if (movesFloats) {
        carryThroughMove();
    }
    std::erase_if(uncertain, [&](Index slot) {
        return on.hasCarried(inputs_[slot].data()) || (movesFloats && isFloat(op_.inputs()[slot].tensor->type));
    });
    if (!uncertain.empty()) {
        addSpread(uncertain);
    }
    // Declared intermediates are narrower than the type, and the last stage's result is one of them.
    const std::optional<NumberFormat>& stored = arithmetic_.intermediates;
    for (const std::unique_ptr<Limits>& output : outputs_) {
        if (output && rounds() && stored && isFloat(output->type()) &&
            stored->epsilon > formatOf(output->type()).epsilon && stored->epsilon > arithmetic_.steps.epsilon &&
            desc_.type() != OperatorType::Cast) {
            output->forEachWanted(16, [&](Index i, const Dims&) {
                output->set(i, model::narrowed({output->exactAt(i), output->errorAt(i), &arithmetic_}).error);
            });
        }
    }
}

/// Moves the elements' numbers in place of their values, to see where each output comes from.
void Dispatch::carryThroughMove() {
    // No value of a narrower type, as a padding is, has both so large a size and a half.
    constexpr double firstNumber = 0x1p48 + 0.5;
    std::vector<Memory> inputs = memory_;
    std::vector<std::vector<double>> numbers;
    std::vector<std::pair<Index, const ops::PackedError*>> sources;
    Index next = 0;
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
        const TensorDesc* tensor = op_.inputs()[slot].tensor;
        if (inputs_[slot].errors() != nullptr && isFloat(tensor->type)) {
            sources.emplace_back(next, inputs_[slot].errors());
            for (double& number : numbers.emplace_back(tensor->bufferElements())) {
                number = firstNumber + static_cast<double>(next++);
            }
            inputs[slot].data = reinterpret_cast<std::byte*>(numbers.back().data());
        }
    }
    const Outputs moved = run(inputs);
    for (std::size_t slot = 0; slot < outputs_.size(); ++slot) {
        if (outputs_[slot]) {
            outputs_[slot]->forEachWanted(8, [&](Index i, const Dims&) {
                const double number = moved[slot]->exactAt(i) - firstNumber;
                if (number >= 0 && number < static_cast<double>(next) && number == std::floor(number)) {
                    const auto index = static_cast<Index>(number);
                    const auto source = std::partition_point(sources.begin(), sources.end(),
                                                             [&](auto& known) { return known.first <= index; }) -
                                        1;
                    outputs_[slot]->set(i, source->second[index - source->first].unpacked());
                }
            });
        }
    }
}

/// For inputs whose errors the definition does not carry, such as indices or the keys of a sort: runs the kernel again
/// with them moved to the ends of their limits.
void Dispatch::addSpread(std::span<const Index> slots) {
    std::vector<std::vector<double>> spreads;
    for (const std::unique_ptr<Limits>& output : outputs_) {
        spreads.emplace_back(output ? output->count() : 0);
    }
    for (int round = 0; round < disturbedRuns; ++round) {
        model::throwIfStopped();
        std::vector<Memory> inputs = memory_;
        std::vector<std::vector<std::byte>> copies;
        for (const Index slot : slots) {
            const TensorDesc& tensor = *op_.inputs()[slot].tensor;
            const DataType storage = inputs[slot].storage == DataType::Unknown ? tensor.type : inputs[slot].storage;
            std::byte*& data = inputs[slot].data;
            data = copies.emplace_back(data, data + roundUp(bytesOf(storage, tensor.bufferElements()), 4)).data();
            disturb(Tensor::over(data, storage, {tensor.bufferElements()}), inputs_[slot].errors(), round,
                    copies.size() % 2 == 0);
        }
        const Outputs other = run(inputs);
        for (std::size_t slot = 0; slot < outputs_.size(); ++slot) {
            for (Index i = 0; i < std::ssize(spreads[slot]); ++i) {
                const double before = outputs_[slot]->exactAt(i);
                const double after = other[slot]->exactAt(i);
                if (other[slot]->isUndefined(i) || (before != after && !(std::isnan(before) && std::isnan(after)))) {
                    const bool isMeasurable =
                        isFloat(other[slot]->type()) && !other[slot]->isUndefined(i) && !std::isnan(after - before);
                    spreads[slot][i] =
                        std::max<double>(spreads[slot][i], isMeasurable ? std::abs(after - before) : INFINITY);
                }
            }
        }
    }
    for (std::size_t slot = 0; slot < outputs_.size(); ++slot) {
        for (Index i = 0; i < std::ssize(spreads[slot]); ++i) {
            if (Limits& output = *outputs_[slot];
                spreads[slot][i] > 0 && output.isWanted(i) && !output.isUndefined(i)) {
                output.set(i, output.errorAt(i) + Error::upTo(safetyFactor * spreads[slot][i]));
                isEstimate_ = true;
            }
        }
    }
}

} // namespace dmlref::oracle
