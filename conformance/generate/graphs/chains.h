// The short chains of operators that backends fuse, written in steps as exporters write them.
#pragma once

#include "generate/graphs/builder.h"

namespace dmlref::generate {

/// Turns each pair of an element in the first half of a row and one in the second.
Edge rotaryEmbedding(GraphBuilder& graph, const std::string& name, const Edge& x);
Edge swiGlu(GraphBuilder& graph, const Edge& gate, const Edge& up);
/// Layer normalization, or without `subtractsMean`, RMS normalization.
Edge normalizationInSteps(GraphBuilder& graph, const std::string& name, Edge x, bool subtractsMean);
Edge softmaxInSteps(GraphBuilder& graph, const Edge& x);
/// The product with new 8-bit weights that have a scale per column.
Edge dequantizedProduct(GraphBuilder& graph, const Edge& x, Index columns);
/// On [batch, head, position, channel].
Edge attentionInSteps(GraphBuilder& graph, const Edge& query, const Edge& key, const Edge& value);
/// A padded convolution and a batch normalization.
Edge normalizedConvolution(GraphBuilder& graph, const std::string& name, const Edge& x, Index channels, Index window,
                           Index stride);

} // namespace dmlref::generate
