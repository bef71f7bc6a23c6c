#include "d3d12/debug/message_filter.h"

#include "d3d12/shared/child.h"

#include <algorithm>

namespace dmlref::d3d12::debug {
namespace {

template <typename T>
void append(std::vector<T>& list, T* first, UINT count, const char* field) {
    const std::span<T> added = arrayOf(first, count, field);
    list.insert(list.end(), added.begin(), added.end());
}

template <typename T>
bool has(const std::vector<T>& list, T value) {
    return std::find(list.begin(), list.end(), value) != list.end();
}

template <typename T>
T* place(const std::vector<T>& list, std::byte*& next) {
    static_assert(sizeof(T) == sizeof(UINT));
    T* first = reinterpret_cast<T*>(next);
    next = reinterpret_cast<std::byte*>(std::copy(list.begin(), list.end(), first));
    return list.empty() ? nullptr : first;
}

} // namespace

void MessageFilter::Lists::add(const D3D12_INFO_QUEUE_FILTER_DESC& desc) {
    append(categories, desc.pCategoryList, desc.NumCategories, "pCategoryList");
    append(severities, desc.pSeverityList, desc.NumSeverities, "pSeverityList");
    append(ids, desc.pIDList, desc.NumIDs, "pIDList");
}

D3D12_INFO_QUEUE_FILTER_DESC MessageFilter::Lists::pack(std::byte*& next) const {
    return {static_cast<UINT>(categories.size()), place(categories, next),
            static_cast<UINT>(severities.size()), place(severities, next),
            static_cast<UINT>(ids.size()),        place(ids, next)};
}

void MessageFilter::add(const D3D12_INFO_QUEUE_FILTER& filter) {
    allowed_.add(filter.AllowList);
    denied_.add(filter.DenyList);
}

bool MessageFilter::passes(const D3D12_MESSAGE& message) const {
    const auto lets = [&](auto list, auto value) {
        return ((allowed_.*list).empty() || has(allowed_.*list, value)) && !has(denied_.*list, value);
    };
    return lets(&Lists::categories, message.Category) && lets(&Lists::severities, message.Severity) &&
           lets(&Lists::ids, message.ID);
}

size_t MessageFilter::packedSize() const {
    return sizeof(D3D12_INFO_QUEUE_FILTER) + (allowed_.size() + denied_.size()) * sizeof(UINT);
}

void MessageFilter::pack(D3D12_INFO_QUEUE_FILTER& filter) const {
    auto* next = reinterpret_cast<std::byte*>(&filter + 1);
    filter = {allowed_.pack(next), denied_.pack(next)};
}

} // namespace dmlref::d3d12::debug
