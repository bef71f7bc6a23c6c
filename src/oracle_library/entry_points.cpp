#include "api/desc_conversion.h"
#include "com/platform.h"
#include "format/desc_json.h"
#include "oracle/oracle.h"

#include <dmlref/oracle.h>

namespace dmlref {
namespace {

/// By DMLREF_PROFILE_ value.
constexpr const char* presets[] = {"default", "tf32", "half"};

struct OwnedVerdict : DmlrefVerdict {
    std::string text;
};

OperatorDesc descOf(const DmlrefRequest& request) {
    require((request.desc == nullptr) != (request.descJson == nullptr), "desc",
            request.desc == nullptr ? "null" : "set", "exactly one of desc and descJson must be set");
    if (request.desc != nullptr) {
        return copyDesc(request.desc);
    }
    const format::Json object = format::Json::parse(request.descJson);
    return format::readOperatorDesc(object["type"], object["desc"]);
}

std::vector<oracle::Bytes> buffersOf(const char* member, const DmlrefBuffer* buffers, std::uint32_t count) {
    require(buffers != nullptr || count == 0, member, "null", "its count is {}", count);
    std::vector<oracle::Bytes> result;
    for (const DmlrefBuffer& buffer : std::span(buffers, count)) {
        result.emplace_back(static_cast<const std::byte*>(buffer.data), buffer.data == nullptr ? 0 : buffer.bytes);
    }
    return result;
}

oracle::Verdict judge(const DmlrefRequest* request) {
    require(request != nullptr, "request", "null", "it must point to a DmlrefRequest");
    require(request->size == sizeof(DmlrefRequest), "size", request->size,
            "it must be sizeof(DmlrefRequest), which is {} in this release", sizeof(DmlrefRequest));
    require(request->profile < std::size(presets), "profile", request->profile, "it must be a DMLREF_PROFILE_ value");
    std::vector<oracle::OutputBuffer> outputs;
    for (const oracle::Bytes actual : buffersOf("outputs", request->outputs, request->outputCount)) {
        outputs.push_back({actual});
    }
    if (request->initialOutputs != nullptr) {
        const auto initials = buffersOf("initialOutputs", request->initialOutputs, request->outputCount);
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i].initial = initials[i];
        }
    }
    return oracle::judge(descOf(*request), buffersOf("inputs", request->inputs, request->inputCount), outputs,
                         oracle::Profile::parse(presets[request->profile]));
}

std::unique_ptr<OwnedVerdict> answer(const DmlrefRequest* request) {
    auto owned = std::make_unique<OwnedVerdict>();
    try {
        const oracle::Verdict verdict = judge(request);
        owned->status = verdict.passed() ? DMLREF_PASS : DMLREF_FAIL;
        owned->text = toString(verdict);
        owned->errorOverBound = verdict.errorOverBound();
        owned->restsOnReading = verdict.readings.empty() ? 0 : 1;
        for (const oracle::TensorVerdict& tensor : verdict.tensors) {
            owned->failingElements += static_cast<std::uint64_t>(tensor.failing);
        }
    } catch (const std::runtime_error& error) {
        owned->status = DMLREF_ERROR;
        owned->text = fmt::format("{}\n", error.what());
    }
    owned->message = owned->text.c_str();
    return owned;
}

} // namespace
} // namespace dmlref

DMLREF_EXPORT DmlrefStatus dmlrefJudge(const DmlrefRequest* request, const DmlrefVerdict** verdict) {
    if (verdict != nullptr) {
        *verdict = nullptr;
    }
    try {
        auto owned = dmlref::answer(request);
        const DmlrefStatus status = owned->status;
        if (verdict != nullptr) {
            *verdict = owned.release();
        }
        return status;
    } catch (const std::exception&) {
        return DMLREF_ERROR; // memory ran out
    }
}

DMLREF_EXPORT void dmlrefFreeVerdict(const DmlrefVerdict* verdict) {
    delete static_cast<const dmlref::OwnedVerdict*>(verdict);
}
