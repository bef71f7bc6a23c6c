#include "generate/layout.h"
#include "generate/shrink.h"
#include "run_case.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>

namespace dmlref::test {
namespace {

using format::Case;

const TensorDesc& tensorOf(const Case& testCase, const char* name) {
    return (*testCase.desc)[name].tensors[0];
}

Index elementsOf(const Case& testCase) {
    Index count = 0;
    for (const Slot& slot : generate::presentSlots(*testCase.desc)) {
        count += slot.tensor->view().count();
    }
    return count;
}

/// Shrinks the first generated case that has the fault.
Case shrunk(OperatorType type, const std::function<bool(const Case&)>& fails) {
    for (const Case& testCase : casesOf(schemaOf(type), {.count = 60, .elements = {4096}, .reachesGoals = false})) {
        if (fails(testCase)) {
            return generate::shrink(testCase, fails);
        }
    }
    FAIL("no case has the fault");
    return {};
}

TEST_CASE("a fault past a tile's edge shrinks to that edge") {
    const Case small = shrunk(
        OperatorType::Gemm, [](const Case& testCase) { return tensorOf(testCase, "OutputTensor").sizes.back() > 16; });
    CHECK(tensorOf(small, "OutputTensor").view().count() == 17);
    CHECK(tensorOf(small, "ATensor").view().count() == 1);
    CHECK(tensorOf(small, "BTensor").strides.empty());
    CHECK((*small.desc)["CTensor"].tensors.empty());
    CHECK((*small.desc)["FusedActivation"].activations.empty());
    CHECK(small.bindingOffsets.empty());
    CHECK(small.inputs.at("ATensor").at(0).as<double>() == 1);
}

TEST_CASE("a fault on one value shrinks to that value") {
    const auto hasInfinity = [](const Case& testCase) {
        const format::Buffer& buffer = testCase.inputs.at("BTensor");
        for (Index offset = 0; offset < buffer.count; ++offset) {
            if (std::isinf(buffer.at(offset).as<double>())) {
                return true;
            }
        }
        return false;
    };
    const Case small = shrunk(OperatorType::ElementWiseAdd1, hasInfinity);
    CHECK(elementsOf(small) == 3);
    CHECK(hasInfinity(small));
}

TEST_CASE("a fault that needs gaps keeps them") {
    const auto isPadded = [](const Case& testCase) {
        return generate::layoutOf(tensorOf(testCase, "OutputTensor")) == generate::Layout::Padded;
    };
    const Case small = shrunk(OperatorType::ElementWiseExp, isPadded);
    CHECK(isPadded(small));
    CHECK(tensorOf(small, "OutputTensor").bufferElements() == 3);
}

TEST_CASE("a convolution keeps the usual output size") {
    const Case small = shrunk(OperatorType::ConvolutionInteger, [](const Case& testCase) {
        return tensorOf(testCase, "OutputTensor").sizes.back() >= 3 && (*testCase.desc)["Strides"].integers.back() == 2;
    });
    const auto last = [&](const char* field) { return (*small.desc)[field].integers.back(); };
    const Index extent = (tensorOf(small, "FilterTensor").sizes.back() - 1) * last("Dilations") + 1;
    const Index padded = tensorOf(small, "InputTensor").sizes.back() + last("StartPadding") + last("EndPadding");
    CHECK(tensorOf(small, "OutputTensor").sizes.back() == 3);
    CHECK((padded - extent) / 2 + 1 == 3);
}

TEST_CASE("a case of any operator shrinks to one that still runs") {
    const Executor executor({.threads = 1});
    for (const OperatorSchema& schema : allOperators()) {
        const Case large = casesOf(schema, {.count = 1, .elements = {256}, .reachesGoals = false})[0];
        const Case small = generate::shrink(large, [](const Case&) { return true; });
        INFO(large.name);
        CHECK(elementsOf(small) < elementsOf(large));
        CHECK_NOTHROW(runCase(small, executor));
    }
}

} // namespace
} // namespace dmlref::test
