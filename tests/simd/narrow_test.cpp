// Element-wise operators that take narrow integers as they are stored, against plain 64-bit arithmetic.
#include "support/run_operator.h"
#include "support/targets.h"

#include <algorithm>

using namespace dmlref;
using test::Call;
using test::Values;

namespace {

/// Whole vectors of every width, and a rest.
constexpr Index count = 203;

Values wholeRange(DataType type, unsigned seed) {
    Values values =
        test::randomValues(count, seed, static_cast<double>(lowestOf(type)), static_cast<double>(highestOf(type)));
    values[0] = values[count - seed] = static_cast<double>(lowestOf(type));
    values[1] = values[count - 3 - seed] = static_cast<double>(highestOf(type));
    return values;
}

/// `fields` are those of the operator's one or two inputs.
void checkFormula(Call call, std::vector<const char*> fields, DataType type, DataType outputType,
                  FunctionRef<Index(Index, Index)> formula) {
    INFO(call.desc.schema->name, " of ", toString(type));
    for (unsigned i = 0; i < fields.size(); ++i) {
        call.input(fields[i], type, {count}, wholeRange(type, i + 1));
    }
    const Values a = call.values(fields.front());
    const Values b = call.values(fields.back());
    Values expected;
    for (Index i = 0; i < count; ++i) {
        expected.push_back(
            Scalar::of(outputType, formula(static_cast<Index>(a[i]), static_cast<Index>(b[i]))).as<double>());
    }
    call.output("OutputTensor", outputType, {count});
    test::onEachTarget([&] { CHECK(call.run(currentSettings()).values("OutputTensor") == expected); });
}

} // namespace

TEST_CASE("narrow integers compare, choose and wrap as wide ones do") {
    using enum OperatorType;
    const std::vector two = {"ATensor", "BTensor"};
    for (const DataType type : {DataType::Int8, DataType::Uint8, DataType::Int32}) {
        checkFormula(Call(ElementWiseSubtract), two, type, type, std::minus());
        checkFormula(Call(ElementWiseMultiply), two, type, type, std::multiplies());
        checkFormula(Call(ElementWiseBitXor), two, type, type, std::bit_xor());
        checkFormula(Call(ElementWiseMax), two, type, type, [](Index a, Index b) { return std::max(a, b); });
        checkFormula(Call(ElementWiseMin), two, type, type, [](Index a, Index b) { return std::min(a, b); });
        checkFormula(Call(ElementWiseLogicalLessThanOrEqual), two, type, DataType::Uint8, std::less_equal());
        checkFormula(Call(ElementWiseSign), {"InputTensor"}, type, type,
                     [](Index x, Index) { return std::clamp<Index>(x, -1, 1); });
        checkFormula(Call(ElementWiseClip).setNumber("Min", 0).setNumber("Max", 100), {"InputTensor"}, type, type,
                     [](Index x, Index) { return std::clamp<Index>(x, 0, 100); });
    }
    checkFormula(Call(ElementWiseBitShiftLeft), two, DataType::Uint8, DataType::Uint8,
                 [](Index a, Index b) { return b < 8 ? a << b : 0; });
}
