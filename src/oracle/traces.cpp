#include "oracle/traces.h"

#include "simd/block.h"

#include <map>
#include <numeric>

namespace dmlref::oracle {
namespace {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Of what is left of two errors once the part that merely scales the true values is taken away.
double correlationOf(const Vector& a, const Vector& b, const Vector& exact) {
    const auto covariance = [&](const Vector& x, const Vector& y) {
        return dot(x, y) - dot(x, exact) * dot(y, exact) / dot(exact, exact);
    };
    return covariance(a, b) / std::sqrt(covariance(a, a) * covariance(b, b));
}

std::vector<std::byte> cutCopy(Bytes bytes, const TensorDesc& tensor, const NumberFormat& format, bool truncates) {
    std::vector<std::byte> copy(bytes.begin(), bytes.end());
    const simd::Block<float> values(reinterpret_cast<float*>(copy.data()), tensor.bufferElements());
    for (float& value : values) {
        value = static_cast<float>(truncates && std::isfinite(value) ? format.truncated(value) : format.rounded(value));
    }
    return copy;
}

} // namespace

std::optional<bool> showsCutOperands(const GraphLimits& limits, std::size_t graphOutput, const Comparison& output,
                                     const NumberFormat& format) {
    std::vector<Index> elements;
    Vector exact;
    Vector errors;
    for (const Index i : output.sample()) {
        if (std::isfinite(output.actualAt(i) - output.exactAt(i))) {
            elements.push_back(i);
            exact.push_back(output.exactAt(i));
            errors.push_back(output.actualAt(i) - output.exactAt(i));
        }
    }
    // Within a graph, most operands are not inputs.
    if (elements.size() < 8 || limits.intermediateElements() > 0) {
        return std::nullopt;
    }
    const double beyondChance = std::clamp(3 / std::sqrt(static_cast<double>(elements.size())), 0.3, 0.9);
    const Problem& problem = limits.problem();
    const std::vector<Slot> slots = slotsOf(problem.graph, FieldKind::Input);
    for (const bool truncates : {false, true}) {
        std::vector<Bytes> inputs(problem.inputs.begin(), problem.inputs.end());
        std::vector<std::vector<std::byte>> copies;
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            if (slots[slot].tensor != nullptr && slots[slot].tensor->type == DataType::Float32) {
                inputs[slot] = copies.emplace_back(cutCopy(inputs[slot], *slots[slot].tensor, format, truncates));
            }
        }
        const Problem cut{problem.graph, inputs, problem.initial};
        const GraphLimits other(cut, {});
        Vector changes;
        for (const Index i : elements) {
            changes.push_back(other.output(graphOutput)->exactAt(i) - output.exactAt(i));
        }
        // Errors far larger or smaller than those changes have another cause.
        const double ratio = std::sqrt(dot(errors, errors) / dot(changes, changes));
        if (correlationOf(errors, changes, exact) > beyondChance && ratio > 0.3 && ratio < 100) {
            return true;
        }
    }
    // A convolution's operands may be cut after a transform, and a recurrence mostly cuts its own state.
    const bool mayCutOthers = limits.askedAbout().has(model::Allowance::Fft) || limits.isRecurrentOutput(graphOutput);
    return mayCutOthers ? std::nullopt : std::optional(false);
}

std::optional<bool> showsShortSums(const GraphLimits& limits, const Comparison& output, const NumberFormat& format) {
    const NumberFormat& stored = formatOf(output.limits().type());
    if (stored.epsilon >= format.epsilon) {
        return std::nullopt;
    }
    if (output.limits().rowMembers.empty()) {
        const auto isShort = [&](Index i) { return format.holds(output.actualAt(i)); };
        const bool isLong = !std::all_of(output.sample().begin(), output.sample().end(), isShort);
        return limits.endsInProducts() && isLong ? std::optional(false) : std::nullopt;
    }
    // By row: the doubt of the member that shows the row's sum best, and that sum's distance from the format.
    std::map<Index, std::pair<double, double>> best;
    for (const ops::RowMember& member : output.limits().rowMembers) {
        const double actual = output.actualAt(member.element);
        const double doubt = (member.own.limit() + stored.ulp(actual)) / std::abs(member.sensitivity);
        const double change = (actual - output.exactAt(member.element)) / member.sensitivity;
        const double sum = member.sum / (1 + change);
        const std::pair seen(doubt + change * change, std::abs(format.rounded(sum) / sum - 1));
        if (std::isfinite(seen.second) && seen.first < format.epsilon / 32) {
            best[member.row] = std::min(best.try_emplace(member.row, seen).first->second, seen);
        }
    }
    const auto isShort = [](const auto& row) { return row.second.second <= row.second.first; };
    const bool areShort = std::all_of(best.begin(), best.end(), isShort);
    // Lanes that are joined in float32 leave no such trace, but many rows show a pattern without it.
    return !best.empty() && (areShort || best.size() < 4) ? std::optional(areShort) : std::nullopt;
}

std::optional<bool> showsShortScan(const GraphLimits& limits, const Comparison& output, const NumberFormat& format) {
    const std::vector<GraphNode>& nodes = limits.problem().graph.nodes;
    const auto isScan = [](OperatorType type) {
        return type == OperatorType::CumulativeSummation || type == OperatorType::CumulativeProduct;
    };
    if (nodes.size() != 1 || !isScan(nodes[0].desc->type()) ||
        formatOf(output.limits().type()).epsilon != format.epsilon) {
        return std::nullopt;
    }
    const Tensor& shape = output.limits().exact();
    const Index axis = (*nodes[0].desc)["Axis"].integers[0];
    const Index length = shape.sizes[axis];
    const Index stride = shape.stride(axis);
    // In a tree, neighbours differ in one rounding at each level.
    const double roundings = 1 + std::log2(length);
    for (Index line = 0; line < output.count() / length; ++line) {
        double peak = 0;
        double largestStep = 0;
        double before = 0;
        for (Index k = 0, i = line / stride * stride * length + line % stride; k < length; ++k, i += stride) {
            if (const double error = output.actualAt(i) - output.exactAt(i); std::isfinite(error)) {
                peak = std::max(peak, std::abs(output.exactAt(i)));
                largestStep = std::max(largestStep, k == 0 ? 0 : std::abs(error - before));
                before = error;
            }
        }
        if (largestStep > roundings * format.ulp(peak)) {
            return false;
        }
    }
    return true;
}

} // namespace dmlref::oracle
