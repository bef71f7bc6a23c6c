#pragma once

#include "com/platform.h"

#include <string_view>

namespace dmlref::d3d12::host {

constexpr D3D_FEATURE_LEVEL highestFeatureLevel = D3D_FEATURE_LEVEL_12_1;

/// A Direct3D 12 device whose buffers are host memory, and which runs everything but shaders.
ComPtr<IUnknown> createDevice(D3D_FEATURE_LEVEL minimumLevel);

/// Throws com::Error with E_NOTIMPL: "<what> needs a real device", and how to get one.
[[noreturn]] void refuseGpuOnly(std::string_view what = "this method");

} // namespace dmlref::d3d12::host
