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

/// MSVC takes an interface's IID from its DECLSPEC_UUID, which other compilers ignore.
#ifdef _MSC_VER
#define DMLREF_IID(...)
#else
#define DMLREF_IID(...) __CRT_UUID_DECL(__VA_ARGS__)
#endif

namespace dmlref {

using Microsoft::WRL::ComPtr;

} // namespace dmlref
