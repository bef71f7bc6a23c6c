#pragma once

#include "com/platform.h"

#include <vector>

namespace dmlref::d3d12::debug {

/// A D3D12_INFO_QUEUE_FILTER that owns its lists.
class MessageFilter {
public:
    /// Throws InvalidArgument for a list that is null and not empty.
    void add(const D3D12_INFO_QUEUE_FILTER& filter);
    bool passes(const D3D12_MESSAGE& message) const;

    /// The bytes of the struct and, after it, its lists.
    size_t packedSize() const;
    void pack(D3D12_INFO_QUEUE_FILTER& filter) const;

private:
    struct Lists {
        std::vector<D3D12_MESSAGE_CATEGORY> categories;
        std::vector<D3D12_MESSAGE_SEVERITY> severities;
        std::vector<D3D12_MESSAGE_ID> ids;

        void add(const D3D12_INFO_QUEUE_FILTER_DESC& desc);
        size_t size() const { return categories.size() + severities.size() + ids.size(); }
        D3D12_INFO_QUEUE_FILTER_DESC pack(std::byte*& next) const;
    };

    Lists allowed_;
    Lists denied_;
};

} // namespace dmlref::d3d12::debug
