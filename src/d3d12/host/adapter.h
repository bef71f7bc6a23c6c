#pragma once

#include "com/platform.h"

namespace dmlref::d3d12 {

/// What the host device's GetAdapterLuid returns: "dmlref" in ASCII.
constexpr LUID hostAdapterLuid{0x726c6d64, 0x6665};

} // namespace dmlref::d3d12
