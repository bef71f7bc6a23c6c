#include "ops/movement/movement.h"

namespace dmlref::ops {

void addMovementOperators(Registry& registry) {
    addFolding(registry);
    addPadding(registry);
    addRearranging(registry);
    addSlicing(registry);
}

} // namespace dmlref::ops
