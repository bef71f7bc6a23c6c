// Any bytes are refused with a FormatError, or give cases that can be written and read back.
#include "format/case_file.h"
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

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    // Nor may an absolute one: the fuzzer is to open no file of this machine.
    if (text.find("sourcePath") != std::string_view::npos &&
        text.find_first_of("/\\", text.find("sourcePath")) != std::string_view::npos) {
        return 0;
    }
    const auto file = unlessRefused([&] { return CaseFile(folder / "fuzz.json", Json::parse(text)); });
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
