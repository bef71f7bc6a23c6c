#pragma once

#include "format/case.h"
#include "generate/random.h"

namespace dmlref::generate {

/// An edge as its next consumer will see it. A view changes the desc only, as DirectML's clients reshape for free.
struct Edge {
    GraphSource source;
    TensorDesc tensor;

    const std::vector<Index>& sizes() const { return tensor.sizes; }
    /// Of a packed edge.
    Edge reshaped(std::vector<Index> sizes) const;
    Edge transposed(Index axis, Index otherAxis) const;
    /// Stretches axes of size 1.
    Edge broadcastTo(const std::vector<Index>& sizes) const;
};

/// A valid graph case in the making, with its data. Tensors have rank 4 and one float type, unless a caller says
/// otherwise.
class GraphBuilder {
public:
    using Inputs = std::vector<std::pair<std::string, Edge>>;

    /// The name seeds the data too.
    GraphBuilder(const std::string& name, DataType type, std::uint64_t seed);

    Random random;
    const DataType type;
    /// Goes in front of the names of inputs and nodes: "block2/".
    std::string scope;

    /// Uniform values from `low` to `high`.
    Edge input(const std::string& name, const std::vector<Index>& sizes, double low, double high);
    Edge input(const std::string& name, const TensorDesc& tensor, double low, double high);
    Edge constant(const std::string& name, const std::vector<Index>& sizes, double low, double high);
    /// OWNED_BY_DML, and of a size at which a sum of `terms` products is as large as the other factor.
    Edge weights(const std::string& name, const std::vector<Index>& sizes, Index terms);

    /// `tensors` and `outputs` go by field, an array's elements one after another, and `outputs` in binding order.
    /// `fields` has the other members of the desc in JSON.
    std::vector<Edge> node(const std::string& name, OperatorType operatorType, const Inputs& tensors,
                           const std::vector<std::pair<std::string, TensorDesc>>& outputs, const std::string& fields);
    /// With one packed OutputTensor.
    Edge apply(const std::string& name, OperatorType operatorType, const Inputs& tensors,
               const std::vector<Index>& sizes, const std::string& fields = "");
    Edge unary(const std::string& name, OperatorType operatorType, const Edge& x, const std::string& fields = "");
    /// `b` is broadcast to the sizes of `a`.
    Edge binary(const std::string& name, OperatorType operatorType, const Edge& a, const Edge& b);
    Edge product(const std::string& name, const Edge& a, const Edge& b);
    /// The product with new weights.
    Edge project(const std::string& name, const Edge& x, Index columns);
    /// These three work along the last axis. `function` is a DML_REDUCE_FUNCTION.
    Edge reduce(const std::string& name, std::string_view function, const Edge& x);
    std::vector<Edge> halves(const std::string& name, const Edge& x);
    Edge join(const std::string& name, const Edge& a, const Edge& b);

    void output(const std::string& name, const Edge& edge);
    /// An output that holds values from -1 to 1 before the dispatch.
    void cache(const std::string& name, const Edge& edge);
    format::Case finish() { return std::move(case_); }

private:
    format::Buffer draw(const TensorDesc& tensor, double low, double high);

    format::Case case_;
};

} // namespace dmlref::generate
