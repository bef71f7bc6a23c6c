#include "generate/vetting.h"

#include "generate/lines.h"
#include "generate/slots.h"
#include "oracle/oracle.h"

#include <algorithm>
#include <cmath>

namespace dmlref::generate {
namespace {

using Limits = std::vector<oracle::ElementLimits>;

Limits limitsOf(const format::Case& testCase) {
    std::vector<oracle::Bytes> inputs;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
    }
    const bool allowsHalf = (testCase.executionFlags & format::allowHalfPrecisionFlag) != 0;
    return oracle::limitsOf(*testCase.desc, inputs,
                            allowsHalf ? oracle::Profile(model::halfPrecision) : oracle::Profile());
}

/// Whether an output with these values fails, however they are rounded. None stand for zeros.
bool fails(const oracle::ElementLimits& output, std::span<const double> values = {}) {
    for (std::size_t index = 0; index < output.exact.size(); ++index) {
        const double exact = output.exact[index];
        const double value = values.empty() ? 0 : values[index];
        if (std::isnan(exact) != std::isnan(value) || std::abs(value - exact) > 2 * output.limit[index]) {
            return true;
        }
    }
    return false;
}

/// The input is packed anew, as strides may give several terms one element.
format::Case withoutLastTerms(format::Case testCase, const Slot& slot, const Lines& lines) {
    const Tensor view = slot.tensor->view();
    const LineMap map(view.sizes, lines);
    const format::Buffer& whole = testCase.inputs.at(slot.name);
    format::Buffer cut = format::Buffer::of(view.type, view.count());
    Dims coordinates = Dims::filled(view.rank(), 0);
    for (Index position = 0; position < view.count(); ++position, advance(coordinates, view.sizes)) {
        if (map.placeAt(coordinates) != map.length() - 1) {
            cut.set(position, whole.at(view.offsetOf(coordinates)));
        }
    }
    testCase.inputs[slot.name] = std::move(cut);
    testCase.desc->fields[slot.field].tensors[0] = TensorDesc::of(view.type, slot.tensor->sizes);
    return testCase;
}

bool hasLosableTerms(const Lines& lines) {
    using enum Lines::Kind;
    return !lines.axes.empty() && lines.kind != RunningSum &&
           (canBeExact(lines.kind) || lines.kind == Moments || lines.kind == SparseSum);
}

} // namespace

std::string flawOf(const format::Case& testCase, const std::map<std::string, Values>& values) {
    const Limits limits = limitsOf(testCase);
    for (const oracle::ElementLimits& output : limits) {
        // NONZERO_COORDINATES has a row for each element, and uses only some.
        const bool hasSpareRows = output.name == "OutputCoordinatesTensor";
        if (!hasSpareRows && std::count(output.limit.begin(), output.limit.end(), INFINITY) > 0) {
            return output.name + " has elements that may be anything";
        }
    }
    if (!fails(limits[0])) {
        return "zeros pass for " + limits[0].name;
    }
    const auto isNan = [](double value) { return std::isnan(value); };
    const bool isAllNan = std::all_of(limits[0].exact.begin(), limits[0].exact.end(), isNan);
    for (const Slot& slot : presentSlots(*testCase.desc, {FieldKind::Input})) {
        const Lines& lines = values.at(slot.name).lines;
        if (hasLosableTerms(lines) && isAllNan) {
            return "every sum is NaN, whatever its other terms";
        }
        if (hasLosableTerms(lines) && !fails(limits[0], limitsOf(withoutLastTerms(testCase, slot, lines))[0].exact)) {
            return "sums pass without their last terms from " + slot.name;
        }
    }
    return "";
}

} // namespace dmlref::generate
