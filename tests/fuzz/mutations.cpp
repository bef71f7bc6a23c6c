#include "mutations.h"

#include <algorithm>
#include <cmath>

namespace dmlref::fuzz {
namespace {

/// Around vector and tile edges, and around the ends of 32-bit numbers.
Index anyInteger(FuzzedDataProvider& bytes) {
    constexpr Index values[] = {0,    1,       2,         3,         4,          5,          6,         7,   8,
                                9,    15,      16,        17,        31,         33,         65,        129, 257,
                                1025, 0x10000, INT32_MAX, 1LL << 31, 0xFFFFFFFD, 0xFFFFFFFE, UINT32_MAX};
    return pick(values, bytes);
}

double anyNumber(FuzzedDataProvider& bytes) {
    constexpr double values[] = {0,     -0.0,  1,      -1,       0.5,       -0.5,   3,       1e-45,
                                 1e-20, 65504, 0x1p31, -0x1p31,  0x1p32,    0x1p63, -0x1p63, 0x1p64,
                                 -3e38, 3e38,  1e308,  INFINITY, -INFINITY, NAN};
    return pick(values, bytes);
}

float anyFloat(FuzzedDataProvider& bytes) {
    return narrowedTo<float>(DataType::Float32, anyNumber(bytes));
}

/// Wherever one size occurs, or only along its axis, it becomes another.
void resize(OperatorDesc& desc, const TensorDesc& model, FuzzedDataProvider& bytes) {
    const std::size_t axis = bytes.ConsumeIntegral<std::uint8_t>() % model.sizes.size();
    const Index before = model.sizes[axis];
    const Index after = anyInteger(bytes);
    const bool isEverywhere = bytes.ConsumeBool();
    for (TensorDesc* tensor : tensorsOf(desc)) {
        for (std::size_t other = 0; other < tensor->sizes.size(); ++other) {
            if (tensor->sizes[other] == before && (isEverywhere || other == axis)) {
                tensor->sizes[other] = after;
            }
        }
    }
}

void retype(OperatorDesc& desc, DataType before, FuzzedDataProvider& bytes) {
    // The extensions too, and one value past them.
    constexpr unsigned choices = static_cast<unsigned>(DataType::Float8E5m2) + 2;
    const auto after = static_cast<DataType>(bytes.ConsumeIntegral<std::uint8_t>() % choices);
    for (TensorDesc* tensor : tensorsOf(desc)) {
        tensor->type = tensor->type == before ? after : tensor->type;
    }
    if (const Index field = desc.schema->scalarTypeField(); field >= 0) {
        desc.fields[field].integers = {static_cast<Index>(after)};
    }
}

void changeRanks(OperatorDesc& desc, bool adds) {
    for (TensorDesc* tensor : tensorsOf(desc)) {
        tensor->strides.clear();
        if (adds) {
            tensor->sizes.insert(tensor->sizes.begin(), 1);
        } else if (tensor->sizes.size() > 1) {
            tensor->sizes.erase(tensor->sizes.begin());
        }
    }
}

/// Column-major, with gaps.
void transpose(TensorDesc& tensor, Index gap) {
    Index stride = 1 + gap;
    tensor.strides.clear();
    for (const Index size : tensor.sizes) {
        tensor.strides.push_back(stride);
        stride = static_cast<std::uint32_t>(static_cast<std::uint64_t>(stride) * size + gap);
    }
}

void mutateTensor(OperatorDesc& desc, TensorDesc& tensor, FuzzedDataProvider& bytes) {
    switch (bytes.ConsumeIntegral<std::uint8_t>() % 8) {
    case 0:
    case 1:
        return resize(desc, tensor, bytes);
    case 2:
        pick(tensor.sizes, bytes) = anyInteger(bytes);
        return;
    case 3:
        return retype(desc, tensor.type, bytes);
    case 4:
        return transpose(tensor, bytes.ConsumeBool() ? 1 : 0);
    case 5:
        tensor.strides.resize(tensor.sizes.size(), 1);
        pick(tensor.strides, bytes) = anyInteger(bytes);
        return;
    case 6:
        tensor.flags ^= TensorDesc::ownedByDmlFlag;
        return;
    default:
        return changeRanks(desc, bytes.ConsumeBool());
    }
}

/// Keeps every array as long as its count field says.
void changeCount(OperatorDesc& desc, Index countField, std::size_t count) {
    desc.fields[countField].integers = {static_cast<Index>(count)};
    const auto repeatLast = [&](auto& values) {
        if (!values.empty()) {
            values.resize(count, std::decay_t<decltype(values[0])>(values.back()));
        }
    };
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        if (FieldValue& value = desc.fields[index]; desc.schema->fields[index].countField == countField) {
            repeatLast(value.tensors);
            repeatLast(value.activations);
            repeatLast(value.integers);
            repeatLast(value.numbers);
        }
    }
}

void mutateActivations(std::vector<OperatorDesc>& activations, FuzzedDataProvider& bytes);

void mutateField(OperatorDesc& desc, FuzzedDataProvider& bytes) {
    const FieldSchema& field = pick(desc.schema->fields, bytes);
    FieldValue& value = desc[field.name];
    if (field.isArray() && bytes.ConsumeIntegral<std::uint8_t>() % 4 == 3) {
        changeCount(desc, field.countField, bytes.ConsumeIntegral<std::uint8_t>() % 20);
    } else if (field.isTensor()) {
        const std::vector<TensorDesc*> others = tensorsOf(desc);
        const bool removes = others.empty() || bytes.ConsumeBool();
        value.tensors = removes ? std::vector<TensorDesc>() : std::vector{*pick(others, bytes)};
    } else if (field.kind == FieldKind::Activation) {
        mutateActivations(value.activations, bytes);
    } else if (field.kind == FieldKind::ScaleBias) {
        value.numbers = {anyFloat(bytes), anyFloat(bytes)};
    } else if (field.kind == FieldKind::Scalar) {
        value.integers = {bytes.ConsumeIntegral<Index>()};
    } else if (!value.numbers.empty()) {
        pick(value.numbers, bytes) = anyFloat(bytes);
    } else if (!value.integers.empty()) {
        pick(value.integers, bytes) = anyInteger(bytes);
    }
}

void mutateActivations(std::vector<OperatorDesc>& activations, FuzzedDataProvider& bytes) {
    if (!activations.empty() && bytes.ConsumeBool()) {
        return mutateField(pick(activations, bytes), bytes);
    }
    const std::span<const OperatorSchema> operators = allOperators();
    const OperatorDesc another(pick(operators, bytes).type);
    activations.resize(std::max<std::size_t>(activations.size(), 1), another);
    pick(activations, bytes) = another;
}

} // namespace

std::vector<TensorDesc*> tensorsOf(OperatorDesc& desc) {
    std::vector<TensorDesc*> tensors;
    for (FieldValue& field : desc.fields) {
        for (TensorDesc& tensor : field.tensors) {
            tensors.push_back(&tensor);
        }
    }
    return tensors;
}

void mutateDesc(OperatorDesc& desc, FuzzedDataProvider& bytes) {
    const std::vector<TensorDesc*> tensors = tensorsOf(desc);
    if (tensors.empty() || bytes.ConsumeBool()) {
        mutateField(desc, bytes);
    } else {
        mutateTensor(desc, *pick(tensors, bytes), bytes);
    }
    for (TensorDesc* tensor : tensorsOf(desc)) {
        try {
            tensor->totalBytes = tensor->minimumBytes();
        } catch (const InvalidArgument&) {
            tensor->totalBytes = UINT64_MAX - 3;
        }
    }
}

void mutateValues(format::Buffer& values, FuzzedDataProvider& bytes) {
    const auto kind = bytes.ConsumeIntegral<std::uint8_t>();
    const Scalar value = kind % 3 == 0   ? Scalar::of(values.type, anyNumber(bytes))
                         : kind % 3 == 1 ? Scalar::of(values.type, anyInteger(bytes))
                                         : Scalar{values.type, bytes.ConsumeIntegral<std::uint64_t>()};
    const bool fillsAll = kind >= 128;
    const Index first = fillsAll ? 0 : bytes.ConsumeIntegral<std::uint8_t>() % values.count;
    for (Index offset = first; offset < (fillsAll ? values.count : first + 1); ++offset) {
        values.set(offset, value);
    }
}

} // namespace dmlref::fuzz
