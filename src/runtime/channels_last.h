// Convolutions are quickest on images whose channels are adjacent. No result depends on a layout, so a graph may
// choose that one for the images that only it sees.
#pragma once

#include "runtime/graph.h"

namespace dmlref::runtime {

/// By node: the same operators, or ones whose tensors have other strides within the same bytes.
std::vector<SharedOperator> withChannelsLast(const Graph& graph, std::vector<SharedOperator> operators);

} // namespace dmlref::runtime
