// The functions of libdmlref that judge and compute.
#include "com/platform.h"
#include "core/parallel.h"
#include "ops/graph_values.h"
#include "ops/operator.h"
#include "oracle_library/answer.h"
#include "oracle_library/request.h"
#include "simd/transfer.h"

namespace dmlref::library {
namespace {

const Executor& referenceExecutor() {
    // Never destroyed: a caller's own static destructors may still compute.
    static const auto* const executor = [] {
        Settings settings = settingsFromEnvironment();
        settings.precision = Precision::Reference;
        return new Executor(settings);
    }();
    return *executor;
}

void requireRoom(std::string_view name, const void* data, std::size_t bytes, Index needed) {
    const std::size_t available = data == nullptr ? 0 : bytes;
    require(available >= static_cast<std::size_t>(needed), fmt::format("The size of {}'s buffer", name), available,
            "its elements take {} bytes", needed);
}

void copyTo(const DmlrefTarget& target, std::string_view name, oracle::Bytes bytes) {
    requireRoom(name, target.data, target.bytes, std::ssize(bytes));
    std::memcpy(target.data, bytes.data(), bytes.size());
}

/// The outputs in binding order, for each of which `targets` has an entry.
std::vector<Slot> slotsFor(const Request& request, const char* parameter, const DmlrefTarget* targets) {
    std::vector<Slot> slots = slotsOf(request.graph, FieldKind::Output);
    require(targets != nullptr, parameter, "null", "it must have an entry for each output");
    require(request.members.outputCount == slots.size(), "The number of outputs", request.members.outputCount,
            "it must be {}", slots.size());
    return slots;
}

void compute(const Request& request, const DmlrefTarget* results) {
    const std::vector<Slot> slots = slotsFor(request, "results", results);
    if (request.desc) {
        // So that a refusal names no node.
        const ops::Operator checked(*request.desc);
    }
    ops::GraphValues values;
    referenceExecutor().run(
        [&] { values = ops::computeValues(request.graph, request.inputs, request.initialOutputs); });
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const TensorDesc* tensor = slots[i].tensor;
        require(tensor != nullptr || request.desc, "the graph's output", slots[i].name,
                "it must come from an operator");
        if (tensor != nullptr) {
            const oracle::Bytes value = values.at(*request.graph.outputs[i].source);
            copyTo(results[i], slots[i].name, value.first(bytesOf(tensor->type, tensor->bufferElements())));
        }
    }
}

void findLimits(const Request& request, const DmlrefTarget* exact, const DmlrefTarget* limits) {
    slotsFor(request, "exact", exact);
    const std::vector<Slot> slots = slotsFor(request, "limits", limits);
    const std::vector<oracle::ElementLimits> found =
        request.desc ? oracle::limitsOf(*request.desc, request.inputs, request.profile)
                     : oracle::limitsOf(request.graph, request.inputs, request.profile);
    auto next = found.begin();
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (slots[i].tensor != nullptr) {
            copyTo(exact[i], slots[i].name, std::as_bytes(std::span(next->exact)));
            copyTo(limits[i], slots[i].name, std::as_bytes(std::span(next->limit)));
            ++next;
        }
    }
}

template <typename Buffer>
Tensor elementsOf(const char* parameter, const Buffer* buffer, std::uint32_t number, Index count) {
    const auto type = static_cast<DataType>(number);
    require(buffer != nullptr, parameter, "null", "it must point to a buffer");
    require(bitsOf(type) != 0, fmt::format("{}Type", parameter), number, "it must be a data type");
    requireRoom(parameter, buffer->data, buffer->bytes, bytesOf(type, count));
    return Tensor::over(buffer->data, type, {count});
}

} // namespace
} // namespace dmlref::library

using namespace dmlref;
using namespace dmlref::library;

DMLREF_EXPORT DmlrefStatus dmlrefJudge(const DmlrefRequest* request, const DmlrefVerdict** verdict) {
    return answerWithVerdict(verdict, [&] {
        const Request read(request);
        return read.desc
                   ? oracle::judge(*read.desc, read.inputs, read.outputs(), read.profile)
                   : oracle::judgeGraph(read.graph, read.inputs, read.outputs(), read.profile, read.roundedInputs);
    });
}

DMLREF_EXPORT DmlrefStatus dmlrefCompute(const DmlrefRequest* request, const DmlrefTarget* results,
                                         const DmlrefVerdict** verdict) {
    return answer(verdict, [&] { compute(Request(request), results); });
}

DMLREF_EXPORT DmlrefStatus dmlrefLimits(const DmlrefRequest* request, const DmlrefTarget* exact,
                                        const DmlrefTarget* limits, const DmlrefVerdict** verdict) {
    return answer(verdict, [&] { findLimits(Request(request), exact, limits); });
}

DMLREF_EXPORT DmlrefStatus dmlrefConvert(uint64_t count, uint32_t sourceType, const DmlrefBuffer* source,
                                         uint32_t targetType, const DmlrefTarget* target,
                                         const DmlrefVerdict** verdict) {
    return answer(verdict, [&] {
        require(count <= INT64_MAX / 8, "count", count, "no buffer is that large");
        const Tensor from = elementsOf("source", source, sourceType, static_cast<Index>(count));
        const Tensor to = elementsOf("target", target, targetType, static_cast<Index>(count));
        if (count > 0) {
            referenceExecutor().run([&] { simd::copy(from, to); });
        }
    });
}
