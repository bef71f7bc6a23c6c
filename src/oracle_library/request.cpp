#include "oracle_library/request.h"

#include "api/desc_conversion.h"
#include "format/case_file.h"
#include "format/desc_json.h"
#include "format/graph_json.h"

namespace dmlref::library {
namespace {

constexpr std::size_t sizeInFirstRelease = offsetof(DmlrefRequest, graphJson);
constexpr const char* presets[] = {"default", "tf32", "half"};

std::vector<oracle::Bytes> buffersOf(const char* member, const DmlrefBuffer* buffers, std::uint32_t count) {
    require(buffers != nullptr || count == 0, member, "null", "its count is {}", count);
    std::vector<oracle::Bytes> result;
    for (const DmlrefBuffer& buffer : std::span(buffers, count)) {
        result.emplace_back(static_cast<const std::byte*>(buffer.data), buffer.data == nullptr ? 0 : buffer.bytes);
    }
    return result;
}

} // namespace

Request::Request(const DmlrefRequest* given) {
    require(given != nullptr, "request", "null", "it must point to a DmlrefRequest");
    require(given->size == sizeof(DmlrefRequest) || given->size == sizeInFirstRelease, "size", given->size,
            "it must be sizeof(DmlrefRequest), which is {} in this release and was {} in 0.1.0", sizeof(DmlrefRequest),
            sizeInFirstRelease);
    std::memcpy(&members, given, given->size);

    require(members.profile < std::size(presets), "profile", members.profile, "it must be a DMLREF_PROFILE_ value");
    profile = oracle::Profile::parse(presets[members.profile]);
    if (members.arithmetic != nullptr) {
        profile = profile | oracle::Profile::parse(members.arithmetic);
    }

    const int subjects = (members.desc != nullptr ? 1 : 0) + (members.descJson != nullptr ? 1 : 0) +
                         (members.graphJson != nullptr ? 1 : 0);
    require(subjects == 1, "desc", members.desc == nullptr ? "null" : "set",
            "exactly one of desc, descJson and graphJson must be set");
    if (members.desc != nullptr) {
        desc = copyDesc(members.desc);
    } else if (members.descJson != nullptr) {
        const format::Json object = format::Json::parse(members.descJson);
        desc = format::readOperatorDesc(object["type"], object["desc"]);
    }
    graph = desc ? Graph::of(*desc)
                 : format::readGraph(format::Json::parse(members.graphJson), format::defaultMaxCaseBytes);

    inputs = buffersOf("inputs", members.inputs, members.inputCount);
    for (Index i = 0; members.roundedInputs != nullptr && i < std::ssize(inputs); ++i) {
        if (members.roundedInputs[i] != 0) {
            roundedInputs.insert(i);
        }
    }
    if (members.initialOutputs != nullptr) {
        initialOutputs = buffersOf("initialOutputs", members.initialOutputs, members.outputCount);
    }
}

std::vector<oracle::OutputBuffer> Request::outputs() const {
    std::vector<oracle::OutputBuffer> result;
    for (const oracle::Bytes actual : buffersOf("outputs", members.outputs, members.outputCount)) {
        result.push_back({actual, initialOutputs.empty() ? oracle::Bytes() : initialOutputs[result.size()]});
    }
    return result;
}

} // namespace dmlref::library
