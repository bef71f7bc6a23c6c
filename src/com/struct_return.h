// On Windows a method that returns a struct takes a pointer to it after `this`. mingw would place that pointer
// differently, so the headers spell it out; these macros hide the two spellings.
#pragma once

#include "com/platform.h"

#ifdef __MINGW32__

#define DMLREF_STRUCT_METHOD(Type, Name, value, ...)                                                                   \
    Type* STDMETHODCALLTYPE Name(Type* result __VA_OPT__(, ) __VA_ARGS__) noexcept override {                          \
        *result = value;                                                                                               \
        return result;                                                                                                 \
    }
#define DMLREF_STRUCT_CALL(Type, object, Name, ...)                                                                    \
    [&] {                                                                                                              \
        Type returned{};                                                                                               \
        (object)->Name(&returned __VA_OPT__(, ) __VA_ARGS__);                                                          \
        return returned;                                                                                               \
    }()

#else

/// Overrides `Type Name(parameters...)` with a method that returns `value`.
#define DMLREF_STRUCT_METHOD(Type, Name, value, ...)                                                                   \
    Type Name(__VA_ARGS__) noexcept override {                                                                         \
        return value;                                                                                                  \
    }
/// The value of `object->Name(arguments...)`.
#define DMLREF_STRUCT_CALL(Type, object, Name, ...) (object)->Name(__VA_ARGS__)

#endif

namespace dmlref::com {

inline D3D12_RESOURCE_DESC descOf(ID3D12Resource* resource) {
    return DMLREF_STRUCT_CALL(D3D12_RESOURCE_DESC, resource, GetDesc);
}

inline D3D12_CPU_DESCRIPTOR_HANDLE cpuStartOf(ID3D12DescriptorHeap* heap) {
    return DMLREF_STRUCT_CALL(D3D12_CPU_DESCRIPTOR_HANDLE, heap, GetCPUDescriptorHandleForHeapStart);
}

inline D3D12_GPU_DESCRIPTOR_HANDLE gpuStartOf(ID3D12DescriptorHeap* heap) {
    return DMLREF_STRUCT_CALL(D3D12_GPU_DESCRIPTOR_HANDLE, heap, GetGPUDescriptorHandleForHeapStart);
}

} // namespace dmlref::com
