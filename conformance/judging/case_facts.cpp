#include "judging/case_facts.h"

#include "format/case_file.h"
#include "format/json_text.h"
#include "simd/transfer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dmlref::conformance {
namespace {

/// A double, as the desc may be invalid.
double elementsOf(const TensorDesc& tensor) {
    return std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), 1.0, std::multiplies<>());
}

std::vector<Slot> present(std::vector<Slot> slots) {
    std::erase_if(slots, [](const Slot& slot) { return slot.tensor == nullptr; });
    return slots;
}

void addLayout(const TensorDesc& tensor, const std::string& role, Traits& traits) {
    bool isPacked = true;
    bool isBroadcast = false;
    double packedStride = 1;
    for (std::size_t axis = std::min(tensor.strides.size(), tensor.sizes.size()); axis-- > 0;) {
        if (tensor.sizes[axis] > 1) {
            isPacked &= static_cast<double>(tensor.strides[axis]) == packedStride;
            isBroadcast |= tensor.strides[axis] == 0;
        }
        packedStride *= static_cast<double>(tensor.sizes[axis]);
    }
    for (const auto& [holds, what] : {std::pair(!isPacked, "a strided "), std::pair(isBroadcast, "a broadcast "),
                                      std::pair(tensor.ownedByDml(), "an OWNED_BY_DML ")}) {
        if (holds) {
            traits.qualities.push_back(what + role);
        }
    }
}

void addFields(const OperatorDesc& desc, Traits& traits) {
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const FieldValue& value = desc.fields[index];
        if (field.optional) {
            const bool isNull =
                value.tensors.empty() && value.activations.empty() && value.integers.empty() && value.numbers.empty();
            traits.qualities.push_back(fmt::format("{} {}", isNull ? "without" : "with", field.name));
        }
        for (const OperatorDesc& activation : value.activations) {
            traits.qualities.push_back(fmt::format("{} = {}", field.name, activation.schema->name));
        }
        if (value.integers.empty()) {
            continue;
        }
        if (field.kind == FieldKind::Enum) {
            traits.qualities.push_back(
                fmt::format("{} = {}", field.name, field.enumeration->nameOf(value.integers[0])));
        } else if (field.kind == FieldKind::Bool) {
            traits.qualities.push_back(fmt::format("{} = {}", field.name, value.integers[0] != 0));
        } else if (field.kind == FieldKind::Uint || field.kind == FieldKind::Int) {
            traits.measures.emplace_back(field.isArray() ? fmt::format("max({})", field.name) : field.name,
                                         *std::max_element(value.integers.begin(), value.integers.end()));
        }
    }
}

/// The length of the sum, scan or sort, which no one axis of a tensor gives for all descs.
void addWorkLength(const OperatorDesc& desc, const TensorDesc& first, Traits& traits) {
    const Index rank = std::ssize(first.sizes);
    if (desc.type() == OperatorType::Gemm && rank >= 2) {
        traits.measures.emplace_back("the inner size", first.sizes[rank - (desc["TransA"].integers[0] != 0 ? 2 : 1)]);
    }
    for (const char* field : {"Axis", "Axes"}) {
        if (desc.schema->indexOf(field) >= 0) {
            double length = 1;
            for (const Index axis : desc[field].integers) {
                length *= axis >= 0 && axis < rank ? static_cast<double>(first.sizes[axis]) : 1;
            }
            traits.measures.emplace_back(fmt::format("the length along {}", field), length);
        }
    }
}

void addSizes(const std::vector<Slot>& slots, Traits& traits) {
    for (const Slot& slot : slots) {
        const std::vector<Index>& sizes = slot.tensor->sizes;
        for (std::size_t fromEnd = 1; fromEnd <= sizes.size(); ++fromEnd) {
            traits.measures.emplace_back(fmt::format("{}.Sizes[-{}]", slot.name, fromEnd),
                                         sizes[sizes.size() - fromEnd]);
        }
    }
    for (const Slot& slot : slots) {
        traits.measures.emplace_back("the element count of " + slot.name, elementsOf(*slot.tensor));
    }
}

std::string sampleOf(const format::Buffer& buffer) {
    constexpr Index shown = 8;
    std::string text;
    for (Index offset = 0; offset < std::min(shown, buffer.count); ++offset) {
        text += (offset == 0 ? "" : ", ") + format::decimalText(buffer.at(offset));
    }
    if (buffer.count <= shown) {
        return text;
    }
    double lowest = INFINITY;
    double highest = -INFINITY;
    Index nans = 0;
    const Tensor values = Tensor::over(buffer.bytes.data(), buffer.type, {buffer.count});
    const simd::Scratch<double> memory(simd::blockLength);
    for (Index first = 0; first < buffer.count; first += simd::blockLength) {
        const simd::Block<double> block = memory.first(std::min(simd::blockLength, buffer.count - first));
        simd::read(values, first, block);
        lowest = std::fmin(lowest, simd::minimum(block));
        highest = std::fmax(highest, simd::maximum(block));
        nans += std::count_if(block.begin(), block.end(), [](double value) { return std::isnan(value); });
    }
    return fmt::format("{}, ... ({} values{}{})", text, buffer.count,
                       nans < buffer.count ? fmt::format(" from {:.4g} to {:.4g}", lowest, highest) : "",
                       nans > 0 ? fmt::format(", {} of them NaN", nans) : "");
}

std::string cut(const std::string& text) {
    constexpr std::size_t mostBytes = 4000;
    return text.size() <= mostBytes ? text : text.substr(0, mostBytes) + " ...";
}

} // namespace

Traits traitsOf(const format::Case& testCase) {
    Traits traits;
    const std::vector<Slot> inputs = present(testCase.inputSlots());
    const std::vector<Slot> outputs = present(testCase.outputSlots());
    for (const auto& [slots, role] : {std::pair(&inputs, "input"), std::pair(&outputs, "output")}) {
        for (const Slot& slot : *slots) {
            traits.elements += elementsOf(*slot.tensor);
            addLayout(*slot.tensor, role, traits);
        }
    }
    const bool allowsHalf = (testCase.executionFlags & format::allowHalfPrecisionFlag) != 0;
    for (const auto& [holds, what] : {std::pair(!testCase.bindingOffsets.empty(), "binding offsets"),
                                      std::pair(!testCase.inPlace.empty(), "in place"),
                                      std::pair(allowsHalf, "ALLOW_HALF_PRECISION_COMPUTATION")}) {
        if (holds) {
            traits.qualities.emplace_back(what);
        }
    }
    if (!testCase.desc || !testCase.error.empty() || outputs.empty()) {
        return traits;
    }
    const TensorDesc& first = *(inputs.empty() ? outputs : inputs)[0].tensor;
    addWorkLength(*testCase.desc, first, traits);
    addSizes(inputs, traits);
    addSizes(outputs, traits);
    addFields(*testCase.desc, traits);
    traits.qualities.push_back(fmt::format("{} output", outputs[0].tensor->type));
    traits.measures.emplace_back("the rank", first.sizes.size());
    return traits;
}

Exhibit exhibitOf(const format::Case& testCase) {
    std::string inputs;
    for (const auto& [name, buffer] : testCase.inputs) {
        inputs += fmt::format("{}: {}\n", name, sampleOf(buffer));
    }
    return {cut(format::caseJson({.name = testCase.name,
                                  .desc = testCase.desc,
                                  .graph = testCase.graph,
                                  .executionFlags = testCase.executionFlags,
                                  .bindingOffsets = testCase.bindingOffsets,
                                  .inPlace = testCase.inPlace},
                                 {}, 0)),
            cut(inputs)};
}

} // namespace dmlref::conformance
