// Any bytes are refused with a FormatError, or give an array that can be written and read back.
#include "format/npy.h"
#include "invariant.h"

using namespace dmlref::format;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    NpyArray array;
    try {
        array = parseNpy({reinterpret_cast<const char*>(data), size});
    } catch (const FormatError&) {
        return 0;
    }
    dmlref::fuzz::invariant(parseNpy(npyBytes(array.elements)).elements == array.elements,
                            "what is written reads back");
    return 0;
}
