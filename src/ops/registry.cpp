#include "ops/registry.h"

namespace dmlref::ops {

Registry::Registry() : implementations_(allOperators().size() + 1) {
    addActivationOperators(*this);
    addAttentionOperators(*this);
    addElementwiseOperators(*this);
    addFillOperators(*this);
    addIndexingOperators(*this);
    addLinearOperators(*this);
    addMovementOperators(*this);
    addNormalizationOperators(*this);
    addOptimizerOperators(*this);
    addPoolingOperators(*this);
    addQuantizedOperators(*this);
    addRecurrentOperators(*this);
    addReductionOperators(*this);
    addResamplingOperators(*this);
    addRoiOperators(*this);
}

const Implementation& Registry::find(OperatorType type) {
    static const Registry registry;
    const Implementation& implementation = registry.implementations_[static_cast<std::size_t>(type)];
    require(static_cast<bool>(implementation.check), "Type", schemaOf(type).name, "no kernel is registered for it");
    return implementation;
}

} // namespace dmlref::ops
