// Writing, which the tests of the command reach only in part.
#include "format/case_file.h"
#include "format/desc_json.h"
#include "format/names.h"
#include "format/npy.h"

#include <doctest/doctest.h>

#include <random>

using namespace dmlref;
using namespace dmlref::format;

namespace {

bool isSame(const OperatorDesc& a, const OperatorDesc& b) {
    const auto isSameField = [](const FieldValue& x, const FieldValue& y) {
        return x.tensors == y.tensors && x.integers == y.integers && x.numbers == y.numbers &&
               std::ranges::equal(x.activations, y.activations, isSame);
    };
    return a.schema == b.schema && std::ranges::equal(a.fields, b.fields, isSameField);
}

/// Every field is set, to values that need not be valid.
OperatorDesc randomDesc(const OperatorSchema& schema, std::mt19937& random) {
    const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
    OperatorDesc desc(schema.type);
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = schema.fields[index];
        FieldValue& value = desc.fields[index] = {};
        const bool isPair = field.isArray() || field.kind == FieldKind::ScaleBias || field.kind == FieldKind::Size2d;
        for (int element = 0; element < (isPair ? 2 : 1); ++element) {
            if (field.isTensor()) {
                value.tensors.push_back({static_cast<DataType>(below(16)),
                                         {below(9), UINT32_MAX},
                                         {below(9), UINT32_MAX},
                                         std::uint32_t(below(3)),
                                         UINT64_MAX - below(9),
                                         std::uint32_t(below(3))});
            } else if (field.kind == FieldKind::Activation) {
                value.activations.push_back(randomDesc(schemaOf(OperatorType::ActivationElu), random));
            } else if (field.kind == FieldKind::Float || field.kind == FieldKind::ScaleBias) {
                value.numbers.push_back(std::ldexp(static_cast<float>(random()), static_cast<int>(below(280)) - 170));
            } else if (field.kind == FieldKind::Int) {
                value.integers.push_back(static_cast<std::int32_t>(random()));
            } else {
                value.integers.push_back(below(field.kind == FieldKind::Bool ? 2 : 16));
            }
        }
    }
    return desc;
}

} // namespace

TEST_CASE("every operator's desc survives JSON, valid or not") {
    std::mt19937 random(1);
    for (const OperatorSchema& schema : allOperators()) {
        const OperatorDesc desc = randomDesc(schema, random);
        const std::string text = operatorDescJson(desc);
        INFO(text);
        CHECK(isSame(desc, readOperatorDesc(Json::parse('"' + operatorTypeName(desc) + '"'), Json::parse(text))));
    }
}

TEST_CASE("a case survives being written") {
    for (const Case& original : readCases(DMLREF_FIXTURES "/cases-1.json")) {
        const std::string text = caseJson(original, {}, 0);
        INFO(text);
        const Case copy = readCase(Json::parse(text), "");
        CHECK((copy.inputs == original.inputs && copy.expected == original.expected));
        CHECK((copy.bindingOffsets == original.bindingOffsets && copy.inPlace == original.inPlace));
        CHECK((copy.executionFlags == original.executionFlags && copy.error == original.error));
        CHECK((copy.note == original.note && copy.tolerance.has_value() == original.tolerance.has_value()));
        CHECK(caseJson(copy, {}, 0) == text);
    }
}

TEST_CASE("4-bit elements share a byte in memory, the first in the low half, and have one each in .npy") {
    const Buffer buffer = readValues(Json::parse("[1, -2, 7]"), DataType::Int4, 3);
    CHECK(buffer.bytes == std::vector{std::byte{0xe1}, std::byte{7}, std::byte{0}, std::byte{0}});
    CHECK(bufferJson(parseNpy(npyBytes(buffer)).elements) == "[1,-2,7]");
}

TEST_CASE("DxDispatch's long forms") {
    const auto read = [](const char* type, const char* desc) {
        return readOperatorDesc(Json::parse(type), Json::parse(desc));
    };
    const OperatorDesc fill =
        read(R"("fill_value_constant")", R"({"ValueDataType": "FLOAT16", "Value": {"Bytes": [0, 60]},
        "OutputTensor": {"Type": "BUFFER", "Desc": {"DataType": "FLOAT16", "DimensionCount": 1, "Sizes": [3]}}})");
    CHECK(fill["Value"].integers[0] == 0x3c00);
    CHECK(fill["OutputTensor"].tensors[0] == TensorDesc::of(DataType::Float16, {3}));
    const OperatorDesc add =
        read(R"("ELEMENT_WISE_ADD1")", R"({"FusedActivation": {"Type": "ACTIVATION_ELU", "Desc": {"Alpha": 2}}})");
    CHECK(add["FusedActivation"].activations[0]["Alpha"].numbers[0] == 2);
}

TEST_CASE("names") {
    CHECK(operatorNamed("dml_gru_operator_desc") == &schemaOf(OperatorType::Gru));
    CHECK(didYouMeanOperator("gemn") == "; did you mean GEMM?");
    CHECK(didYouMeanOperator("cosh") == "; did you mean ELEMENT_WISE_COSH?");
    CHECK(didYouMeanOperator("xyzzy").empty());
    CHECK(hresultNamed(hresultName(-2)) == -2);
}
