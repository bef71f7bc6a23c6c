// Any bytes are refused with InvalidArgument, or give a profile whose text reads back.
#include "invariant.h"
#include "oracle/profile.h"

using dmlref::oracle::Profile;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    std::string text;
    try {
        text = Profile::parse({reinterpret_cast<const char*>(data), size}).text();
    } catch (const dmlref::InvalidArgument&) {
        return 0;
    }
    dmlref::fuzz::invariant(Profile::parse(text).text() == text, "it reads back: " + text);
    return 0;
}
