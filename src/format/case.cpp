#include "format/case.h"

namespace dmlref::format {

std::vector<Slot> Case::inputSlots() const {
    return desc ? slotsOf(*desc, FieldKind::Input) : slotsOf(*graph, FieldKind::Input);
}

std::vector<Slot> Case::outputSlots() const {
    return desc ? slotsOf(*desc, FieldKind::Output) : slotsOf(*graph, FieldKind::Output);
}

std::string Case::operatorName() const {
    return desc ? desc->schema->name : "GRAPH";
}

std::vector<const OperatorDesc*> Case::descs() const {
    if (desc) {
        return {&*desc};
    }
    std::vector<const OperatorDesc*> all;
    for (const GraphNode& node : graph->nodes) {
        if (node.desc) {
            all.push_back(&*node.desc);
        }
    }
    return all;
}

Extensions Case::extensions() const {
    return error.empty() ? Extensions::Allowed : Extensions::Refused;
}

} // namespace dmlref::format
