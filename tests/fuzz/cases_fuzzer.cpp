// Any bytes are refused with a FormatError, or give cases or a result that can be written and read back.
#include "format/case_file.h"
#include "format/result_file.h"
#include "invariant.h"

using namespace dmlref;
using namespace dmlref::format;

namespace {

constexpr Index maxCaseBytes = 1 << 14;

/// Nothing exists below a device, so no relative sourcePath names a file.
const Path folder = "/dev/null/cases";

template <typename Read>
auto unlessRefused(const Read& read) -> std::optional<decltype(read())> {
    try {
        return read();
    } catch (const FormatError&) {
        return std::nullopt;
    }
}

/// Its outputs have two types, and its only input no values.
const Case& caseOfResults() {
    static const Case topK = readCase(Json::parse(R"({"name": "a", "type": "TOP_K", "desc": {"Axis": 0, "K": 2,
        "InputTensor": {"DataType": "BFLOAT16", "Sizes": [3]}, "OutputValueTensor": {"DataType": "BFLOAT16", "Sizes": [2]},
        "OutputIndexTensor": {"DataType": "UINT64", "Sizes": [2]}}})"),
                                      folder);
    return topK;
}

void readAsResult(const Json& document) {
    const auto reread = [](const Json& object) {
        return resultJson(readResult(object, caseOfResults(), folder), caseOfResults());
    };
    if (const auto written = unlessRefused([&] { return reread(document); })) {
        fuzz::invariant(reread(Json::parse(*written)) == *written, "it reads back: " + *written);
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    // Nor may an absolute one: the fuzzer is to open no file of this machine.
    if (text.find("sourcePath") != std::string_view::npos &&
        text.find_first_of("/\\", text.find("sourcePath")) != std::string_view::npos) {
        return 0;
    }
    const auto document = unlessRefused([&] { return Json::parse(text); });
    if (!document) {
        return 0;
    }
    readAsResult(*document);
    const auto file = unlessRefused([&] { return CaseFile(folder / "fuzz.json", *document); });
    for (Index position = 0; file && position < file->size(); ++position) {
        file->name(position);
        file->operatorName(position);
        if (const auto loaded = unlessRefused([&] { return file->load(position, maxCaseBytes); })) {
            const std::string written = caseJson(*loaded);
            fuzz::invariant(caseJson(readCase(Json::parse(written), folder)) == written, "it reads back: " + written);
        }
    }
    return 0;
}
