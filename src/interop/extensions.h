// How the `dmlref` command has libdirectml compute what DirectML refuses. Programs have no way to ask for it.
#pragma once

#include "com/platform.h"
#include "core/data_type.h"

namespace dmlref::interop {

/// An IDMLDevice of libdirectml has this interface too.
struct DECLSPEC_UUID("2f8a41c7-5be3-4d19-9c62-0ea471d3385b") IExtensible : IUnknown {
    /// For the operators that are created from now on.
    virtual void setExtensions(Extensions extensions) noexcept = 0;
};

} // namespace dmlref::interop

DMLREF_IID(dmlref::interop::IExtensible, 0x2f8a41c7, 0x5be3, 0x4d19, 0x9c, 0x62, 0x0e, 0xa4, 0x71, 0xd3, 0x38, 0x5b)
