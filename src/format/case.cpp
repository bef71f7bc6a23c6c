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

} // namespace dmlref::format
