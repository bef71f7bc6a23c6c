#pragma once

#include "format/case.h"

#include <fuzzer/FuzzedDataProvider.h>

namespace dmlref::fuzz {

template <typename Container>
auto& pick(Container& items, FuzzedDataProvider& bytes) {
    return items[bytes.ConsumeIntegral<std::uint8_t>() % std::size(items)];
}

std::vector<TensorDesc*> tensorsOf(OperatorDesc& desc);

/// One small change to a desc. Most are made alike in every field, so that the desc has a chance to stay valid.
void mutateDesc(OperatorDesc& desc, FuzzedDataProvider& bytes);

/// Overwrites one element, or all, with an extreme or arbitrary value.
void mutateValues(format::Buffer& values, FuzzedDataProvider& bytes);

} // namespace dmlref::fuzz
