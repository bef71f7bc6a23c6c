// For code that is a client of some Direct3D 12 device. Failures throw com::Error.
#pragma once

#include "com/errors.h"

#include <cstddef>

namespace dmlref::com {

inline D3D12_RESOURCE_DESC bufferDesc(uint64_t size, D3D12_RESOURCE_FLAGS flags = D3D12_RESOURCE_FLAG_NONE) {
    return {D3D12_RESOURCE_DIMENSION_BUFFER, 0,    size, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0},
            D3D12_TEXTURE_LAYOUT_ROW_MAJOR,  flags};
}

/// A committed buffer in a DEFAULT heap (with unordered access), an UPLOAD heap or a READBACK heap.
inline ComPtr<ID3D12Resource> createBuffer(ID3D12Device* device, D3D12_HEAP_TYPE type, uint64_t size) {
    const bool isDefault = type == D3D12_HEAP_TYPE_DEFAULT;
    const D3D12_HEAP_PROPERTIES heap{type};
    const auto desc =
        bufferDesc(size, isDefault ? D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS : D3D12_RESOURCE_FLAG_NONE);
    const auto state = isDefault                        ? D3D12_RESOURCE_STATE_COMMON
                       : type == D3D12_HEAP_TYPE_UPLOAD ? D3D12_RESOURCE_STATE_GENERIC_READ
                                                        : D3D12_RESOURCE_STATE_COPY_DEST;
    ComPtr<ID3D12Resource> buffer;
    check(device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, state, nullptr,
                                          IID_PPV_ARGS(buffer.GetAddressOf())),
          fmt::format("CreateCommittedResource for {} bytes", size));
    return buffer;
}

/// A whole buffer, mapped for as long as this lives.
class Mapping {
public:
    explicit Mapping(ID3D12Resource* buffer) : buffer_(buffer) { check(buffer->Map(0, nullptr, &data_), "Map"); }
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() { buffer_->Unmap(0, nullptr); }

    std::byte* data() const { return static_cast<std::byte*>(data_); }

private:
    ID3D12Resource* buffer_;
    void* data_ = nullptr;
};

} // namespace dmlref::com
