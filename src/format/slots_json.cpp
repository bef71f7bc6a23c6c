#include "format/slots_json.h"

#include "format/json_text.h"

#include <algorithm>

namespace dmlref::format {
namespace {

/// The slots under one key.
struct Group {
    std::string key;
    bool isList;
    Index first;
    Index count;
};

std::vector<Group> groupsOf(std::span<const Slot> slots) {
    std::vector<Group> groups;
    for (Index position = 0; position < std::ssize(slots); ++position) {
        const std::string& name = slots[position].name;
        const bool isList = slots[position].field >= 0 && name.ends_with(']');
        const std::string key = isList ? name.substr(0, name.find('[')) : name;
        if (groups.empty() || groups.back().key != key) {
            groups.push_back({key, isList, position, 0});
        }
        ++groups.back().count;
    }
    return groups;
}

} // namespace

void forEachSlotValue(const Json& object, std::span<const Slot> slots, FunctionRef<void(Index, const Json&)> visit) {
    const std::vector<Group> groups = groupsOf(slots);
    std::vector<std::string> keys;
    for (const Group& group : groups) {
        keys.push_back(group.key);
    }
    object.allowKeys(keys);
    for (const Group& group : groups) {
        const std::optional<Json> value = object.find(group.key);
        if (!value) {
            continue;
        }
        if (slots[group.first].tensor == nullptr) {
            value->refuse("no tensor desc goes with it");
        }
        if (group.isList && value->size() != group.count) {
            value->refuse(fmt::format("it must be a list with one entry for each of the {} tensors", group.count));
        }
        for (Index element = 0; element < group.count; ++element) {
            if (const Json entry = group.isList ? value->at(element) : *value; !entry.isNull()) {
                visit(group.first + element, entry);
            }
        }
    }
}

std::string slotValuesJson(std::span<const Slot> slots, const std::vector<std::string>& values, int indent) {
    JsonObject object;
    for (const Group& group : groupsOf(slots)) {
        std::vector<std::string> items(values.begin() + group.first, values.begin() + group.first + group.count);
        if (std::count(items.begin(), items.end(), "") < group.count) {
            std::replace(items.begin(), items.end(), std::string(), std::string("null"));
            object.add(group.key, group.isList ? jsonList(items) : items[0]);
        }
    }
    return object.text(indent);
}

} // namespace dmlref::format
