#pragma once

#include "com/platform.h"

namespace dmlref::d3d12::bridge {

/// A device that passes everything on to `real`, and whose lists also take DirectML dispatches.
ComPtr<IUnknown> createDevice(ID3D12Device* real);

} // namespace dmlref::d3d12::bridge
