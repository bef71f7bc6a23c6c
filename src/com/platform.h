// Direct3D 12's interfaces with their IIDs, and ComPtr, on Linux and on Windows.
#pragma once

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <unknwn.h>
#include <wrl/client.h>
#else
#include <wsl/winadapter.h>
#include <wsl/wrladapter.h>
#endif

#include <directx/d3d12.h>
#include <directx/dxcore.h>

#include <dxguids/dxguids.h>

/// Marks an entry point of a library. On Windows, its .def file does that.
#ifdef _WIN32
#define DMLREF_EXPORT extern "C"
#else
#define DMLREF_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace dmlref {

using Microsoft::WRL::ComPtr;

} // namespace dmlref
