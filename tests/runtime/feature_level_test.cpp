#include "api/desc_conversion.h"
#include "checks.h"

namespace dmlref::test {
namespace {

/// The desc must be refused at level `below`, for that reason, and accepted at the next, `needed`.
void checkLevel(const OperatorDesc& desc, const char* below, const std::string& needed, const std::string& reason) {
    Session session;
    const auto createAt = [&](const std::string& level) {
        const ScopedVariable cap("DMLREF_FEATURE_LEVEL", level);
        ComPtr<IDMLDevice> device;
        REQUIRE(DMLCreateDevice(session.d3d12.Get(), DML_CREATE_DEVICE_FLAG_NONE, IID_PPV_ARGS(&device)) == S_OK);
        ComPtr<IDMLOperator> op;
        return device->CreateOperator(ApiDesc(desc).get(), IID_PPV_ARGS(&op));
    };
    CHECK(createAt(below) == E_INVALIDARG);
    checkMessage({desc.schema->name, reason + " needs DML_FEATURE_LEVEL_" + needed});
    CHECK(createAt(needed) == S_OK);
}

OperatorDesc uniform(OperatorType type, DataType dataType, const std::vector<Index>& sizes = {1, 1, 1, 1}) {
    const TensorDesc tensor = TensorDesc::of(dataType, sizes);
    return descOf(type, {tensor, tensor, tensor});
}

TEST_CASE("a capped device refuses later operators, data types and enum values, and names the level") {
    using enum OperatorType;
    using enum DataType;
    checkLevel(uniform(ActivationGelu, Float32), "5_0", "5_1", "the operator");
    checkLevel(uniform(ElementWiseAdd, Int32), "2_0", "2_1", "OutputTensor.DataType INT32");
    checkLevel(uniform(ElementWiseAdd, Int64), "4_0", "4_1", "OutputTensor.DataType INT64");
    checkLevel(uniform(ElementWiseAdd, Int8), "5_0", "5_1", "OutputTensor.DataType INT8");
    checkLevel(uniform(ElementWiseDivide, Uint64), "5_2", "6_0", "OutputTensor.DataType UINT64");
    checkLevel(uniform(ElementWiseIdentity, Int32), "2_0", "2_1", "OutputTensor.DataType INT32");
    checkLevel(uniform(Cast, Int64), "2_1", "3_0", "InputTensor.DataType INT64");
    checkLevel(uniform(Cast, Float64), "4_0", "4_1", "InputTensor.DataType FLOAT64");
    checkLevel(uniform(ActivationShrink, Int32), "5_0", "5_1", "InputTensor.DataType INT32");

    OperatorDesc reduce = uniform(Reduce, Int32);
    reduce["AxisCount"].integers = reduce["Axes"].integers = {1};
    reduce["Function"].integers = {DML_REDUCE_FUNCTION_L1};
    checkLevel(reduce, "4_1", "5_0", "InputTensor.DataType INT32");
    reduce["Function"].integers = {DML_REDUCE_FUNCTION_SUM};
    checkLevel(reduce, "2_0", "2_1", "InputTensor.DataType INT32");

    OperatorDesc padding = uniform(Padding, Float32);
    padding["DimensionCount"].integers = {4};
    padding["StartPadding"].integers = padding["EndPadding"].integers = {0, 0, 0, 0};
    padding["PaddingMode"].integers = {DML_PADDING_MODE_WRAP};
    checkLevel(padding, "6_3", "6_4", "PaddingMode WRAP");

    OperatorDesc fused = uniform(ElementWiseAdd1, Float32);
    fused["FusedActivation"].activations.emplace_back(ActivationGelu);
    checkLevel(fused, "5_0", "5_1", "FusedActivation ACTIVATION_GELU");
}

TEST_CASE("no level has the extensions: a program is refused them, as DirectML refuses them") {
    Session session;
    const auto create = [&](const OperatorDesc& desc) {
        ComPtr<IDMLOperator> op;
        return session.dml->CreateOperator(ApiDesc(desc).get(), IID_PPV_ARGS(&op));
    };
    for (const DataType type : {DataType::Bfloat16, DataType::Float8E4m3fn, DataType::Float8E5m2}) {
        CHECK(create(uniform(OperatorType::ElementWiseAdd, type)) == E_INVALIDARG);
        checkMessage({"ATensor.DataType", "FLOAT32, FLOAT16"});
    }
    OperatorDesc product = uniform(OperatorType::Gemm, DataType::Float32, {2, 2});
    product["CTensor"].tensors.clear();
    product["OutputTensor"].tensors = {TensorDesc::of(DataType::Float32, {2, 2})};
    CHECK(create(product) == S_OK);
    product["BTensor"].tensors[0].type = DataType::Float16;
    CHECK(create(product) == E_INVALIDARG);
    checkMessage({"BTensor.DataType is FLOAT16"});
}

TEST_CASE("older levels had narrower ranks") {
    using enum OperatorType;
    constexpr DataType type = DataType::Float32;
    checkLevel(uniform(ElementWiseAdd, type, {1, 1}), "2_1", "3_0", "ATensor.DimensionCount 2");
    checkLevel(uniform(ActivationIdentity, type, {1, 1, 1, 1, 1}), "1_0", "2_0", "InputTensor.DimensionCount 5");
    checkLevel(uniform(Cast, type, {1, 1, 1, 1, 1, 1}), "3_0", "3_1", "InputTensor.DimensionCount 6");
    checkLevel(uniform(ActivationSoftmax, type, {1, 1, 1, 1, 1}), "1_0", "2_0", "InputTensor.DimensionCount 5");
    checkLevel(uniform(ElementWiseIdentity, DataType::Int8, {1, 1, 1, 1, 1}), "2_0", "2_1", "DataType INT8");
    OperatorDesc join = uniform(Join, type, {1, 1, 1, 1, 1});
    join["InputCount"].integers = {1};
    checkLevel(join, "2_1", "3_0", "InputTensors.DimensionCount 5");
    OperatorDesc split = uniform(Split, type, {1, 1, 1, 1, 1});
    split["OutputCount"].integers = {1};
    checkLevel(split, "2_1", "3_0", "InputTensor.DimensionCount 5");
    const TensorDesc matrix = floatTensor({1, 1});
    checkLevel(descOf(Gemm, {matrix, matrix, std::nullopt, matrix}), "3_1", "4_0", "ATensor.DimensionCount 2");
}

TEST_CASE("graphs need level 2_1, and constant nodes 6_2") {
    const ScopedVariable cap("DMLREF_FEATURE_LEVEL", "6_1");
    Session session;
    const Floats zeros(4);
    GraphBuilder builder;
    builder.inputs = {{0, builder.add(session.create(addDesc())), 0}};
    builder.links = {{builder.constant(zeros.data(), 16), 0, 0, 1}};
    builder.outputs = {{0, 0, 0}};
    Compiled graph;
    CHECK(builder.tryCompile(session, graph) == E_INVALIDARG);
    checkMessage({"node 1, a constant, needs DML_FEATURE_LEVEL_6_2"});

    const ScopedVariable lower("DMLREF_FEATURE_LEVEL", "2_0");
    ComPtr<IDMLDevice> device;
    REQUIRE(DMLCreateDevice(session.d3d12.Get(), DML_CREATE_DEVICE_FLAG_NONE, IID_PPV_ARGS(&device)) == S_OK);
    CHECK(com::query<IDMLDevice1>(device.Get()) == nullptr);
}

} // namespace
} // namespace dmlref::test
