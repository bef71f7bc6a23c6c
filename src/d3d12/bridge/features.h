#pragma once

#include "com/platform.h"
#include "core/function_ref.h"

namespace dmlref::d3d12::bridge {

/// CheckFeatureSupport: the real device's answer, without what needs an interface that the bridge does not have.
HRESULT checkWrappedFeature(const D3D12_FEATURE& feature, void* data, UINT size, FunctionRef<HRESULT()> askRealDevice);

} // namespace dmlref::d3d12::bridge
