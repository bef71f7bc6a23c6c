#pragma once

#include "core/desc.h"

namespace dmlref::generate {

/// slotsOf, without absent tensors.
inline std::vector<Slot> presentSlots(const OperatorDesc& desc, std::initializer_list<FieldKind> directions = {
                                                                    FieldKind::Input, FieldKind::Output}) {
    std::vector<Slot> present;
    for (const FieldKind direction : directions) {
        for (const Slot& slot : slotsOf(desc, direction)) {
            if (slot.tensor != nullptr) {
                present.push_back(slot);
            }
        }
    }
    return present;
}

/// The tensor of one of the desc's own slots, to change it.
inline TensorDesc& tensorOf(OperatorDesc& desc, const Slot& slot) {
    std::vector<TensorDesc>& tensors = desc.fields[slot.field].tensors;
    return tensors[slot.tensor - tensors.data()];
}

} // namespace dmlref::generate
