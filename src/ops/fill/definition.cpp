// The operators that fill elements with a value from their desc.
#include "ops/definition.h"

namespace dmlref::ops {
namespace {

void sequence(const FillValueSequence& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    if (isFloat(output.type())) {
        output.forEachWanted(32, [&](Index i, const Dims&) {
            output.set(i, op.ValueStart.as<double>() + on.given(static_cast<double>(i)) * op.ValueDelta.as<double>());
        });
    }
}

/// A FLOAT value that a narrow type does not hold may become either neighbour.
void allowNeighbours(Limits& output, double value) {
    const NumberFormat& format = formatOf(output.type());
    if (!isNarrowFloat(output.type()) || !std::isfinite(value) || format.holds(value)) {
        return;
    }
    const double inner = format.truncated(value);
    const double outer = format.rounded(inner + std::copysign(format.ulp(inner), value));
    output.forEachWanted(32, [&](Index i, const Dims&) {
        if (format.rounded(output.exactAt(i)) == format.rounded(value)) {
            output.allow(i, {std::fmin(inner, outer), std::fmax(inner, outer)});
        }
    });
}

void padding(const Padding& op, const Bounding& on) {
    if (op.PaddingMode == PaddingMode::Constant) {
        allowNeighbours(on.limitsOf(op.OutputTensor), op.PaddingValue);
    }
}

void diagonal(const DiagonalMatrix& op, const Bounding& on) {
    allowNeighbours(on.limitsOf(op.OutputTensor), op.Value);
}

} // namespace

void defineFills(Definitions& definitions) {
    constexpr const char* ofValue = "Exact. A value that a narrow type does not hold may become either neighbour.";
    definitions.add<Padding>(Work::Moves, ofValue, padding);
    definitions.add<DiagonalMatrix>(Work::Moves, ofValue, diagonal);
    definitions.add<FillValueSequence>(
        Work::Computes, "Exact for integers; a multiplication's and an addition's 0.5 ULP for floats.", sequence);
}

} // namespace dmlref::ops
