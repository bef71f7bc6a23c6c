// NumPy's .npy files. Errors are FormatError.
#pragma once

#include "format/buffer.h"
#include "format/format_error.h"

namespace dmlref::format {

struct NpyArray {
    std::vector<Index> shape;
    /// In row-major order and this machine's byte order, whatever the file had. Booleans become UINT8.
    Buffer elements;
};

/// Versions 1 to 3, C or Fortran order, either byte order. Other element types are refused by name.
NpyArray parseNpy(std::string_view bytes);

/// The bytes of a version 1 file; one-dimensional without a shape. A 4-bit element takes a byte, as int8 or uint8;
/// a float that NumPy lacks is written as float32.
std::string npyBytes(const Buffer& elements, std::vector<Index> shape = {});

} // namespace dmlref::format
