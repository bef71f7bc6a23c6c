// Runs a graph on host memory, without a device.
#pragma once

#include "core/graph.h"

#include <map>

namespace dmlref::ops {

/// The buffers of operators' outputs, each of its tensor's minimumBytes.
using GraphValues = std::map<GraphSource, std::vector<std::byte>>;

/// What an operator's output holds before it runs: an attention cache is loaded from the graph output that it becomes.
/// `initialOutputs` is empty, or has one entry per graph output. What is not known is zeros.
std::vector<std::byte> initialValueOf(const Graph& graph, GraphSource output,
                                      std::span<const std::span<const std::byte>> initialOutputs);

/// Takes one entry per graph input. Throws InvalidArgument, which names the node, for an invalid desc, a missing edge
/// or a buffer that is too small.
void requireValid(const Graph& graph, std::span<const std::span<const std::byte>> inputs);

/// Every output of every operator, computed with the settings of the current Executor. Throws as requireValid does.
GraphValues computeValues(const Graph& graph, std::span<const std::span<const std::byte>> inputs,
                          std::span<const std::span<const std::byte>> initialOutputs = {});

} // namespace dmlref::ops
