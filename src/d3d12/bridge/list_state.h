#pragma once

#include "com/platform.h"

#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace dmlref::d3d12::bridge {

/// What a command list has set so far, so that the next piece after a cut can set it again.
class ListState {
public:
    using List = ID3D12GraphicsCommandList6;
    using Setter = std::function<void(List&)>;

    /// In the order in which Direct3D 12 needs them.
    enum class Group { Heaps, Pipeline, ComputeSignature, ComputeRoot, GraphicsSignature, GraphicsRoot, Other };

    /// One value of the state; setting it again replaces it.
    struct Key {
        Group group;
        std::string_view name = {};
        UINT index = 0;
        UINT offset = 0;

        auto operator<=>(const Key&) const = default; // NOLINT(modernize-use-nullptr): on the generated code
    };

    static constexpr std::string_view tableName = "table";

    void set(const Key& key, Setter setter) { setters_[key] = std::move(setter); }

    /// Notes the objects behind a signature or the heaps. Others than before void what was set under those.
    void depend(Group group, std::vector<const void*> objects) {
        if (std::exchange(dependencies_[group], objects) == objects) {
            return;
        }
        const Group root = group == Group::ComputeSignature ? Group::ComputeRoot : Group::GraphicsRoot;
        std::erase_if(setters_, [&](const auto& entry) {
            return group == Group::Heaps ? entry.first.name == tableName : entry.first.group == root;
        });
    }

    void applyTo(List& list) const {
        for (const auto& [key, setter] : setters_) {
            setter(list);
        }
    }

private:
    std::map<Key, Setter> setters_;
    std::map<Group, std::vector<const void*>> dependencies_;
};

} // namespace dmlref::d3d12::bridge
