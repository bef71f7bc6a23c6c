// What must not change a result, tried on generated cases of every operator.
#include "generate/draft.h"
#include "generate/shrink.h"
#include "run_case.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace dmlref::test {
namespace {

using format::Buffer;
using format::Buffers;
using format::Case;
using generate::presentSlots;

template <typename Body>
void forEachValidCase(const generate::Options& options, const Body& body) {
    for (const OperatorSchema& schema : allOperators()) {
        for (const Case& testCase : casesOf(schema, options)) {
            if (testCase.error.empty()) {
                INFO(testCase.name);
                body(testCase);
            }
        }
    }
}

template <typename Body>
void forEachOffset(const TensorDesc& tensor, const Body& body) {
    const Tensor view = tensor.view();
    Dims coordinates = Dims::filled(view.rank(), 0);
    do {
        body(view.offsetOf(coordinates));
    } while (advance(coordinates, view.sizes));
}

/// The bits of the outputs' elements in row-major order, with all NaNs alike.
std::vector<std::uint64_t> elementsOf(const Case& testCase, const Buffers& outputs) {
    std::vector<std::uint64_t> elements;
    for (const Slot& slot : presentSlots(*testCase.desc, {FieldKind::Output})) {
        const Buffer& buffer = outputs.at(slot.name);
        forEachOffset(*slot.tensor, [&](Index offset) {
            const Scalar element = buffer.at(offset);
            elements.push_back(std::isnan(element.as<double>()) ? UINT64_MAX : element.bits);
        });
    }
    return elements;
}

/// The first output with an element that no coordinates lead to, and that is not as it was before; or "".
std::string outputWithChangedGap(const Case& testCase, const Buffers& outputs) {
    for (const Slot& slot : presentSlots(*testCase.desc, {FieldKind::Output})) {
        const std::string& shared = testCase.inPlace.contains(slot.name) ? testCase.inPlace.at(slot.name) : slot.name;
        const Buffer& after = outputs.at(slot.name);
        Buffer expected = after;
        std::fill(expected.bytes.begin(), expected.bytes.end(), poison);
        if (testCase.inputs.contains(shared)) {
            expected = testCase.inputs.at(shared);
        }
        forEachOffset(*slot.tensor, [&](Index offset) { expected.set(offset, after.at(offset)); });
        if (expected.bytes != after.bytes) {
            return slot.name;
        }
    }
    return "";
}

/// With packed tensors that are neither owned nor in place.
Case plain(const Case& testCase) {
    OperatorDesc desc = *testCase.desc;
    for (const Slot& slot : presentSlots(desc)) {
        generate::tensorOf(desc, slot) = TensorDesc::of(slot.tensor->type, slot.tensor->sizes);
    }
    Case result = generate::withDesc(testCase, desc);
    result.inPlace.clear();
    return result;
}

/// With every input owned, where the operator allows that.
Case owned(Case testCase) {
    for (const Slot& slot : presentSlots(*testCase.desc, {FieldKind::Input})) {
        const bool canOwn = generate::canOwnInputs(*testCase.desc->schema);
        generate::tensorOf(*testCase.desc, slot).flags = canOwn ? TensorDesc::ownedByDmlFlag : 0;
    }
    return testCase;
}

bool haveSameBits(const Buffers& some, const Buffers& others) {
    return std::equal(some.begin(), some.end(), others.begin(), [](const auto& one, const auto& other) {
        return std::memcmp(one.second.bytes.data(), other.second.bytes.data(), one.second.bytes.size()) == 0;
    });
}

TEST_CASE("strides, ownership, in-place binding and the instruction set change no element, and gaps stay untouched") {
    const Executor executor({.threads = 1});
    const Executor avx2({.threads = 1, .simdCeiling = SimdLevel::Avx2});
    WARN_MESSAGE(ops::describe(avx2.settings()) != ops::describe(executor.settings()),
                 "there is no AVX-512 to compare");
    forEachValidCase({.seed = 21, .elements = generate::elementsUpTo(256)}, [&](const Case& testCase) {
        const Buffers outputs = runCase(testCase, executor);
        const Case twin = plain(testCase);
        const Buffers twinOutputs = runCase(twin, executor);
        CHECK(elementsOf(testCase, outputs) == elementsOf(twin, twinOutputs));
        CHECK(haveSameBits(runCase(owned(twin), executor), twinOutputs));
        CHECK(haveSameBits(runCase(testCase, avx2), outputs));
        CHECK(outputWithChangedGap(testCase, outputs) == "");
    });
}

TEST_CASE("large tensors get the same bits from 1, 2 and 7 threads, the last on AVX2") {
    const Executor one({.threads = 1});
    const Executor two({.threads = 2});
    const Executor seven({.threads = 7, .simdCeiling = SimdLevel::Avx2});
    // Kernels hand work to other threads from about 30,000 elements on.
    forEachValidCase({.seed = 22, .count = 2, .elements = {100000}, .reachesGoals = false}, [&](const Case& testCase) {
        const Buffers outputs = runCase(testCase, one);
        CHECK(haveSameBits(runCase(testCase, two), outputs));
        CHECK(haveSameBits(runCase(testCase, seven), outputs));
    });
}

} // namespace
} // namespace dmlref::test
