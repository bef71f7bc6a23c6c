// Between the C structs of DirectML.h and OperatorDesc.
#pragma once

#include "core/desc.h"

#include <DirectML.h>

#include <memory>

namespace dmlref {

/// A deep copy. Throws InvalidArgument only for what cannot be copied; ops::Operator checks the rest.
OperatorDesc copyDesc(const DML_OPERATOR_DESC* desc);

/// The C structs for an OperatorDesc, valid or not. An array shorter than its count field says is padded with zeros.
class ApiDesc {
public:
    explicit ApiDesc(const OperatorDesc& desc) : root_(build(desc)) {}
    const DML_OPERATOR_DESC* get() const { return &root_; }

private:
    template <typename T>
    T* allocate(std::size_t count);
    template <typename T, typename Source, typename Convert>
    const T* array(const std::vector<Source>& values, Index leastCount, Convert convert);
    DML_TENSOR_DESC build(const TensorDesc& tensor);
    DML_OPERATOR_DESC build(const OperatorDesc& desc);

    std::vector<std::unique_ptr<std::byte[]>> allocations_;
    DML_OPERATOR_DESC root_;
};

} // namespace dmlref
