#pragma once

#include "core/desc.h"
#include "generate/random.h"

namespace dmlref::generate {

enum class Layout { Packed, Permuted, Padded, Broadcast };

const char* nameOf(Layout layout);

/// What the strides amount to. One that broadcasts counts as Broadcast, and one with gaps as Padded, whatever else.
Layout layoutOf(const TensorDesc& tensor);

/// The same tensor with random strides of that kind, as far as its sizes allow.
TensorDesc withLayout(const TensorDesc& tensor, Layout layout, Random& random);

} // namespace dmlref::generate
