// Whole graphs: small models, and random ones. Each function adds the inputs and the outputs too.
#pragma once

#include "generate/graphs/builder.h"

namespace dmlref::generate {

/// A stem, `blocks` residual blocks of which every second halves the image, and a classifier.
void addResNet(GraphBuilder& graph, Index blocks);
/// Takes two new tokens through `layers` layers, each with a key and a value cache.
void addDecoder(GraphBuilder& graph, Index layers);
/// Products with one and the same desc, each feeding the next.
void addLikeNodes(GraphBuilder& graph, Index count);
/// About `steps` nodes, with fan-out, constants and strides that reinterpret an edge.
void addRandomNodes(GraphBuilder& graph, Index steps);

} // namespace dmlref::generate
