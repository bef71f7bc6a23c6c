// The errors of convolving by Winograd's algorithm or by Fourier transforms. Both mix all elements of a tile, so an
// output's error follows the size of the input around it, not that of its own terms.
#pragma once

#include "ops/definition.h"

namespace dmlref::ops {

class TransformErrors {
public:
    TransformErrors(const Convolution& op, const model::Arithmetic& arithmetic);

    /// No error where no such algorithm is allowed, or none applies.
    Error at(Index entry, Index channel) const;

private:
    Index channels_;
    /// By batch entry and output channel.
    std::vector<double> deviations_;
};

} // namespace dmlref::ops
