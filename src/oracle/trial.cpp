#include "oracle/trial.h"

#include "oracle/bounds/rules.h"
#include "simd/map.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

Executor executorFor(Precision precision) {
    Settings settings = settingsFromEnvironment();
    settings.precision = precision;
    return Executor(settings);
}

/// Checks the desc as it is, so that a refusal names the caller's own values.
OperatorDesc withPackedOutputs(OperatorDesc desc) {
    const ops::Operator original(desc);
    for (std::size_t field = 0; field < desc.fields.size(); ++field) {
        if (desc.schema->fields[field].kind == FieldKind::Output) {
            for (TensorDesc& tensor : desc.fields[field].tensors) {
                tensor = TensorDesc::of(tensor.type, tensor.sizes);
            }
        }
    }
    return desc;
}

/// The type that decides how an operator computes: of its first float output, or else of its first float input.
DataType floatTypeOf(const ops::Operator& op) {
    for (const std::span<const Slot> slots : {op.outputs(), op.inputs()}) {
        for (const Slot& slot : slots) {
            if (slot.tensor != nullptr && isFloat(slot.tensor->type)) {
                return slot.tensor->type;
            }
        }
    }
    return DataType::Float32;
}

void requireOnePerSlot(const char* what, std::size_t given, std::size_t slots, const OperatorDesc& desc) {
    require(given == slots, what, given, "DML_OPERATOR_{} takes {}, absent tensors included", desc.schema->name, slots);
}

Tensor viewOf(const Slot& slot, Bytes bytes) {
    const Index needed = bytesOf(slot.tensor->type, slot.tensor->bufferElements());
    require(std::ssize(bytes) >= needed, fmt::format("The size of {}'s buffer", slot.name), bytes.size(),
            "its elements take {} bytes", needed);
    return slot.tensor->view(bytes.data());
}

simd::Scratch<double> run(const OperatorDesc& variant, std::span<const Memory> inputs) {
    const ops::Operator op(withPackedOutputs(variant));
    simd::Scratch<double> result(op.outputs()[0].tensor->bufferElements());
    std::vector<Memory> outputs(op.outputs().size());
    outputs[0] = {.data = reinterpret_cast<std::byte*>(result.data()), .storage = DataType::Float64};
    op.run(inputs, outputs);
    return result;
}

} // namespace

void onOracleThreads(Precision precision, FunctionRef<void()> work) {
    // Never destroyed: a caller's own static destructors may still judge.
    static const auto* const executors =
        new Executor[2]{executorFor(Precision::Reference), executorFor(Precision::Fast)};
    executors[precision == Precision::Fast ? 1 : 0].run(work);
}

Trial::Trial(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
             const Profile& profile)
    : desc_(desc), reference_(withPackedOutputs(desc)), inputs_(inputs.size()),
      arithmetic_(profile.inForce(desc), floatTypeOf(reference_)) {
    const std::vector<Slot> outputSlots = slotsOf(desc_, FieldKind::Output);
    requireOnePerSlot("The number of inputs", inputs.size(), reference_.inputs().size(), desc);
    requireOnePerSlot("The number of outputs", outputs.size(), outputSlots.size(), desc);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (reference_.inputs()[i].tensor != nullptr) {
            inputs_[i].data = viewOf(reference_.inputs()[i], inputs[i]).data;
        }
    }

    const bool rounds = ruleFor(desc).work == Work::Computes;
    std::vector<Memory> results(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Slot& slot = outputSlots[i];
        if (slot.tensor == nullptr) {
            continue;
        }
        const DataType storage = rounds && isFloat(slot.tensor->type) ? DataType::Float64 : slot.tensor->type;
        const Tensor& result = checks_.emplace_back(slot.name, viewOf(slot, outputs[i].actual), storage).reference();
        results[i] = {.data = result.data, .storage = storage, .undefined = result.undefined};
        const bool isCache = has("PastSequenceLengthsTensor") && slot.name.starts_with("OutputPresent");
        if (isCache && !outputs[i].initial.empty()) {
            simd::copy(viewOf(slot, outputs[i].initial), result);
        }
    }
    reference_.run(inputs_, results);
}

bool Trial::has(std::string_view field) const {
    const Index index = desc_.schema->indexOf(field);
    if (index < 0) {
        return false;
    }
    const FieldValue& value = desc_.fields[index];
    return !(value.tensors.empty() && value.activations.empty() && value.integers.empty() && value.numbers.empty());
}

double Trial::scalar(std::string_view field) const {
    return reference_.bind().scalar(desc_.schema->indexOf(field)).as<double>();
}

const OperatorDesc* Trial::fusedActivation() const {
    return has("FusedActivation") ? desc_["FusedActivation"].activations.data() : nullptr;
}

Tensor Trial::input(std::string_view field, Index position) const {
    return reference_.bind(inputs_).tensors(desc_.schema->indexOf(field))[position];
}

Tensor Trial::inputOr(std::string_view field, const double& absent, const Dims& sizes) const {
    const Tensor tensor = has(field) ? input(field) : Tensor::over(&absent, DataType::Float64, {1});
    return tensor.withRank(sizes.size()).broadcastTo(sizes);
}

std::vector<Tensor> Trial::inputs() const {
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (const TensorDesc* tensor = reference_.inputs()[i].tensor) {
            tensors.push_back(tensor->view(inputs_[i].data));
        }
    }
    return tensors;
}

OutputCheck* Trial::output(std::string_view field) {
    const auto found = std::find_if(checks_.begin(), checks_.end(), [&](auto& check) { return check.name() == field; });
    return found == checks_.end() ? nullptr : &*found;
}

bool Trial::anyOpen() const {
    return std::any_of(checks_.begin(), checks_.end(), [](const OutputCheck& check) { return check.anyOpen(); });
}

simd::Scratch<double> Trial::resultOf(const OperatorDesc& variant) const {
    return run(variant, inputs_);
}

simd::Scratch<double> Trial::resultOnMagnitudes(const OperatorDesc& variant,
                                                std::initializer_list<std::string_view> fields) const {
    std::vector<Memory> inputs = inputs_;
    std::vector<std::unique_ptr<std::byte[]>> copies;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Slot& slot = reference_.inputs()[i];
        if (slot.tensor != nullptr && std::find(fields.begin(), fields.end(), slot.name) != fields.end()) {
            const DataType type = slot.tensor->type;
            const Index count = slot.tensor->bufferElements();
            std::byte* copy = copies.emplace_back(new std::byte[bytesOf(type, count)]).get();
            const auto toMagnitudes = [](simd::Block<float> x) { simd::apply(simd::Unary::Abs, x); };
            simd::map<float>(Tensor::over(copy, type, {count}), toMagnitudes,
                             Tensor::over(inputs[i].data, type, {count}));
            inputs[i].data = copy;
        }
    }
    std::optional<simd::Scratch<double>> result;
    onOracleThreads(Precision::Fast, [&] { result = run(variant, inputs); });
    return std::move(*result);
}

} // namespace dmlref::oracle
