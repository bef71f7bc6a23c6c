// A graph multiplies by owned 4-bit weights without storing them. Weights that are not owned take the two operators.
#include "checks.h"

#include <random>

namespace dmlref::test {
namespace {

struct Layer {
    Index rows;
    Index depth;
    Index columns;
    /// The sizes of the weights, and of their scales.
    std::vector<Index> weights;
    std::vector<Index> scales;
    bool isTransposed;
    bool isFused = true;
};

class FourBitLayers : public Session {
public:
    // The debug layer looks at each operator alone.
    FourBitLayers() : Session(DML_CREATE_DEVICE_FLAG_NONE) {}

    /// Returns the bytes of the output, and the size of the persistent resource.
    std::pair<std::vector<std::byte>, UINT64> compute(const Layer& layer, DataType real, DataType nibbles,
                                                      bool hasZeroPoints, bool isOwned) {
        std::mt19937 random(1);
        Ranges owned;
        Ranges plain;
        const auto input = [&](DataType type, const std::vector<Index>& sizes, bool owns) {
            TensorDesc tensor = TensorDesc::of(type, sizes);
            tensor.flags = owns ? DML_TENSOR_FLAG_OWNED_BY_DML : DML_TENSOR_FLAG_NONE;
            const Resource values = buffer(tensor.totalBytes);
            for (Index i = 0; i < tensor.bufferElements(); ++i) {
                const auto bits = static_cast<Index>(random());
                isFloat(type) ? storeElement(type, dataOf(values), i, static_cast<double>(bits) * 0x1p-32 - 0.5)
                              : storeElement(type, dataOf(values), i, bits);
            }
            owned.push_back(owns ? Range(values) : Range());
            plain.push_back(owns ? Range() : Range(values));
            return tensor;
        };
        OperatorDesc dequantize(OperatorType::Dequantize);
        dequantize["InputTensor"].tensors = {input(nibbles, layer.weights, isOwned)};
        dequantize["QuantizationTensors"].tensors = {input(real, layer.scales, isOwned)};
        if (hasZeroPoints) {
            dequantize["QuantizationTensors"].tensors.push_back(input(nibbles, layer.scales, isOwned));
        }
        dequantize["QuantizationType"].integers =
            dequantize["QuantizationTensorCount"].integers = {hasZeroPoints ? 2 : 1};
        dequantize["OutputTensor"].tensors = {TensorDesc::of(real, layer.weights)};
        OperatorDesc gemm(OperatorType::Gemm);
        gemm["ATensor"].tensors = {input(real, {layer.rows, layer.depth}, false)};
        gemm["BTensor"].tensors = {TensorDesc::of(real, layer.isTransposed ? std::vector{layer.columns, layer.depth}
                                                                           : std::vector{layer.depth, layer.columns})};
        gemm["OutputTensor"].tensors = {TensorDesc::of(real, {layer.rows, layer.columns})};
        gemm["TransB"].integers = {layer.isTransposed ? 1 : 0};
        gemm["Alpha"].numbers = {1};

        GraphBuilder graph;
        graph.add(create(dequantize));
        graph.add(create(gemm));
        const UINT last = hasZeroPoints ? 3 : 2;
        for (UINT slot = 0; slot < last; ++slot) {
            graph.inputs.push_back({slot, 0, slot});
        }
        graph.inputs.push_back({last, 1, 0});
        graph.links = {{0, 0, 1, 1}};
        graph.outputs = {{1, 0, 0}};
        const Compiled compiled = graph.compile(*this);
        const Resource output = buffer(gemm["OutputTensor"].tensors[0].totalBytes);
        REQUIRE(run(compiled, plain, {output}, initialize(compiled, isOwned ? owned : Ranges())) == S_OK);
        return {{dataOf(output), dataOf(output) + bytesOf(real, layer.rows * layer.columns)},
                compiled->GetBindingProperties().PersistentResourceSize};
    }
};

TEST_CASE_FIXTURE(FourBitLayers, "a graph that dequantizes weights as it multiplies gives the same bits") {
    const Layer layers[] = {
        {1, 544, 150, {150, 544}, {150, 17}, true},
        {3, 64, 70, {70, 4, 16}, {70, 4, 1}, true},
        {40, 384, 65, {384, 65}, {3, 65}, false},
        {1, 64, 64, {64, 64}, {2, 64}, true, false}, // blocks across the depth
        {1, 96, 64, {64, 96}, {64, 2}, true, false},
    };
    for (const Layer& layer : layers) {
        for (const int variant : {0, 1, 2, 3}) {
            INFO(toString(layer.weights), ", variant ", variant);
            const DataType real = variant == 0 || variant == 3 ? DataType::Float32 : DataType::Float16;
            const DataType nibbles = variant % 2 == 0 ? DataType::Uint4 : DataType::Int4;
            const auto [bits, persistentBytes] = compute(layer, real, nibbles, variant >= 2, true);
            CHECK((bits == compute(layer, real, nibbles, variant >= 2, false).first));
            // The packed form comes on top of the half byte of each weight.
            CHECK((persistentBytes > static_cast<UINT64>(layer.depth * layer.columns + 1024)) == layer.isFused);
        }
    }
}

} // namespace
} // namespace dmlref::test
