#include "ops/indexing/indexing.h"

namespace dmlref::ops {

void addIndexingOperators(Registry& registry) {
    addGatherAndScatter(registry);
    addSearching(registry);
}

} // namespace dmlref::ops
