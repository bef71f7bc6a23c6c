#include "runtime/index_check.h"

#include "core/function_ref.h"

namespace dmlref::runtime {
namespace {

struct Bounds {
    Index lowest;
    Index highest;
};

/// `boundsAt` takes an element's coordinate along the last axis.
std::string firstOutside(const Tensor& indices, FunctionRef<Bounds(Index)> boundsAt) {
    std::string fault;
    withComputeType<double>(indices.type, [&]<typename T>(T) {
        Dims coordinates = Dims::filled(indices.rank(), 0);
        do {
            const T value = indices.get<T>(coordinates);
            auto [lowest, highest] = boundsAt(coordinates.back());
            lowest = std::is_unsigned_v<T> ? std::max<Index>(lowest, 0) : lowest;
            if (highest < lowest || !(value >= static_cast<T>(lowest) && value <= static_cast<T>(highest))) {
                fault = fmt::format("{}{} is {}: it is out of range, as it must be from {} to {}", indices.name,
                                    coordinates, value, lowest, highest);
            }
        } while (fault.empty() && advance(coordinates, indices.sizes));
    });
    return fault;
}

std::string firstOutside(const Tensor& indices, Index lowest, Index highest) {
    return firstOutside(indices, [&](Index) { return Bounds{lowest, highest}; });
}

/// A negative index counts from the end.
Bounds positionsOf(Index size) {
    return {-size, size - 1};
}

} // namespace

std::string findIndexOutOfRange(const Arguments& arguments) {
    const OperatorSchema& schema = *arguments.desc.schema;
    const auto find = [&](const char* field) { return arguments.optional(schema.indexOf(field)); };
    const auto tensor = [&](const char* field) { return *find(field); };
    const auto integer = [&](const char* field) { return arguments.integer(schema.indexOf(field)); };

    using enum OperatorType;
    switch (schema.type) {
    case Gather:
    case GatherElements:
    case ScatterElements: {
        const Index size = tensor("InputTensor").size(integer("Axis"));
        return firstOutside(tensor("IndicesTensor"), [&](Index) { return positionsOf(size); });
    }
    case GatherNd:
    case GatherNd1:
    case ScatterNd: {
        const Tensor input = tensor("InputTensor");
        const Index batches = schema.type == GatherNd1 ? integer("BatchDimensionCount") : 0;
        const Index firstAxis = input.rank() - integer("InputDimensionCount") + batches;
        return firstOutside(tensor("IndicesTensor"),
                            [&](Index part) { return positionsOf(input.size(firstAxis + part)); });
    }
    case MaxUnpooling:
        return firstOutside(tensor("IndicesTensor"), 0, tensor("OutputTensor").count() - 1);
    case RoiPooling:
        return firstOutside(tensor("ROITensor").slice(-1, 0, 1), 0, tensor("InputTensor").size(0) - 1);
    case RoiAlign:
    case RoiAlign1:
    case RoiAlignGrad: {
        const Tensor images = find("InputTensor") ? tensor("InputTensor") : tensor("OutputGradientTensor");
        return firstOutside(tensor("BatchIndicesTensor"), 0, images.size(0) - 1);
    }
    case Rnn:
    case Lstm:
    case Gru: {
        // ONNX's models pad a batch with sequences of length 0.
        const std::optional<Tensor> lengths = find("SequenceLengthsTensor");
        return lengths ? firstOutside(*lengths, 0, tensor("InputTensor").size(1)) : "";
    }
    case MultiheadAttention1: {
        const std::optional<Tensor> lengths = find("PastSequenceLengthsTensor");
        const std::optional<Tensor> cache = find("OutputPresentKeyTensor");
        const std::optional<Tensor> keys = find("KeyTensor");
        return lengths && cache ? firstOutside(*lengths, 0, cache->size(-2) - (keys ? keys->size(-2) : 0)) : "";
    }
    default:
        return "";
    }
}

} // namespace dmlref::runtime
