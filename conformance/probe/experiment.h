// A case that the probe makes, and the backend that answers it.
#pragma once

#include "backends/backend.h"
#include "core/function_ref.h"
#include "core/number_format.h"
#include "oracle/profile.h"

namespace dmlref::probe {

using Values = std::vector<double>;

/// A table's word for a result that no allowance explains.
inline constexpr std::string_view wrong = "WRONG";

/// One operator, whose inputs start as zeros. Its outputs are taken as one list, in binding order.
class Experiment {
public:
    using Tensors = std::vector<std::pair<const char*, TensorDesc>>;

    /// `fields` are the desc's other members, as JSON without the braces.
    Experiment(OperatorType type, const Tensors& tensors, std::string_view fields = "");

    /// Rounds the value to the input's type.
    void set(const std::string& input, Index offset, double value);
    /// Sets each element of an input to `valueAt(offset)`.
    void fill(const std::string& input, FunctionRef<double(Index)> valueAt);
    /// Fills every input with seeded numbers between -reach and reach.
    void fillAtRandom(double reach);

    const format::Case& asCase() const { return case_; }
    /// The true output, unrounded.
    Values exact() const;

private:
    format::Case case_;
};

/// The backend gave no result: it lacks or refuses the operator or the type, or it broke down.
class NoResult : public std::runtime_error {
public:
    NoResult(const std::string& reason, bool isBreakdown) : std::runtime_error(reason), isBreakdown(isBreakdown) {}
    bool isBreakdown;
};

/// Where allowances that were measured on one operator hold.
struct Scope {
    /// Empty for all.
    std::vector<OperatorType> operators;
    DataType type;
};

/// Runs experiments, and collects what they show.
class Subject {
public:
    explicit Subject(conformance::Backend& backend) : backend_(backend) {}

    /// The output. Throws NoResult.
    Values run(const Experiment& experiment);

    /// Has the oracle judge `output` under what was measured. If that passes, or passes under a known shortcut more,
    /// the allowances are declared; if not, they were a misreading of a wrong result. Returns them as text, or `wrong`.
    std::string confirm(const Experiment& experiment, const Values& output, const Scope& scope,
                        model::Allowances measured = {});

    /// Calls `measure`, unless the backend gives no result, which is noted under `label`.
    void attempt(const std::string& label, DataType type, FunctionRef<void()> measure);

    const oracle::Profile& profile() const { return profile_; }
    /// Results that no allowance explains, and breakdowns.
    const std::vector<std::string>& faults() const { return faults_; }
    /// The labels of what the backend lacks.
    const std::map<DataType, std::vector<std::string>>& lacking() const { return lacking_; }

private:
    void declare(const Scope& scope, model::Allowances allowances);

    conformance::Backend& backend_;
    oracle::Profile profile_;
    std::vector<std::string> faults_;
    std::map<DataType, std::vector<std::string>> lacking_;
};

/// How a backend rounded x and -x, where x lies three quarters of the way from one number to the next: each argument
/// says whether the magnitude grew.
std::string roundingName(bool positiveGrew, bool negativeGrew);
inline constexpr std::string_view toNearest = "to nearest";

/// "kept", "flushed", "inputs flushed" or "results flushed"
std::string subnormalsName(bool keepsInputs, bool keepsResults);

} // namespace dmlref::probe
