// One dispatch under judgement: its desc and inputs by field name, and a check for each output.
#pragma once

#include "ops/operator.h"
#include "oracle/oracle.h"
#include "oracle/output_check.h"

namespace dmlref::oracle {

/// Runs `work` on the oracle's threads.
void onOracleThreads(Precision precision, FunctionRef<void()> work);

class Trial {
public:
    /// Runs the reference; call it on the oracle's threads. The arguments are those of `judge`, and must outlive this.
    Trial(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
          const Profile& profile);

    const OperatorDesc& desc() const { return desc_; }
    OperatorType type() const { return desc_.type(); }
    const Arithmetic& arithmetic() const { return arithmetic_; }

    /// The desc as a kernel sees it, such as ops::Gemm, but without the outputs' memory.
    template <typename Desc>
    Desc as() const {
        return Desc::from(reference_.bind(inputs_));
    }

    /// False for a null pointer, and for a field that this version of the operator lacks.
    bool has(std::string_view field) const;
    /// False for a field that this version of the operator lacks.
    bool flag(std::string_view field) const { return has(field) && integer(field) != 0; }
    Index integer(std::string_view field) const { return desc_[field].integers[0]; }
    Dims integers(std::string_view field) const { return Dims(desc_[field].integers); }
    double number(std::string_view field, Index position = 0) const { return desc_[field].numbers[position]; }
    double scalar(std::string_view field) const;
    template <typename Enum>
    bool is(std::string_view field, Enum value) const {
        return has(field) && integer(field) == static_cast<Index>(value);
    }
    /// Null when there is none.
    const OperatorDesc* fusedActivation() const;

    Tensor input(std::string_view field, Index position = 0) const;
    /// Stretched to `sizes`. In place of an absent tensor, one that holds `absent` everywhere.
    Tensor inputOr(std::string_view field, const double& absent, const Dims& sizes) const;
    /// Those that are present, in binding order.
    std::vector<Tensor> inputs() const;

    /// Those that are present, in binding order.
    std::span<OutputCheck> outputs() { return checks_; }
    std::span<const OutputCheck> outputs() const { return checks_; }
    OutputCheck& output() { return checks_.front(); }
    /// Null when it is absent.
    OutputCheck* output(std::string_view field);
    bool anyOpen() const;

    /// The unrounded result of a variant of this desc, with one output, on the same inputs.
    simd::Scratch<double> resultOf(const OperatorDesc& variant) const;
    /// The same in float32 arithmetic, with the inputs named replaced by their magnitudes.
    simd::Scratch<double> resultOnMagnitudes(const OperatorDesc& variant,
                                             std::initializer_list<std::string_view> fields) const;

    Estimate given(double value) const { return oracle::given(value, arithmetic_); }
    Estimate given(const Tensor& tensor, const Dims& at) const { return given(tensor.get<double>(at)); }

private:
    OperatorDesc desc_;
    /// With packed outputs.
    ops::Operator reference_;
    std::vector<Memory> inputs_;
    Arithmetic arithmetic_;
    std::vector<OutputCheck> checks_;
};

// For Trial::inputOr.
inline constexpr double zero = 0;
inline constexpr double one = 1;

} // namespace dmlref::oracle
