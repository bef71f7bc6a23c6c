#include "oracle/causes.h"

namespace dmlref::oracle {
namespace {

/// A pattern is reported only if failures placed at random would show it less often than this.
constexpr double chance = 0.01;

/// Fewer values than this say nothing about a common factor or format.
constexpr Index leastForValuePattern = 8;

/// "column", "3 rows", "2 positions of axis 0"
std::string positionsOf(Index count, Index axis, Index rank) {
    const char* noun = axis == rank - 1 ? (rank == 1 ? "element" : "column") : axis == rank - 2 ? "row" : "position";
    return fmt::format("{}{}{}{}", count == 1 ? "" : fmt::format("{} ", count), noun, count == 1 ? "" : "s",
                       axis < rank - 2 ? fmt::format(" of axis {}", axis) : "");
}

class Evidence {
public:
    Evidence(const Comparison& output, const TensorVerdict& verdict) : output_(output) {
        failing_.reserve(verdict.failing);
        for (Index i = 0; i < std::ssize(verdict.errorOverBound); ++i) {
            if (verdict.errorOverBound[i] > 1) {
                failing_.push_back(i);
            }
        }
    }

    bool empty() const { return failing_.empty(); }

    std::string neverWritten(Bytes initial) const {
        Tensor before = output_.actual().asBits();
        const Tensor after = before;
        if (std::ssize(initial) < bytesOf(output_.actual().type, output_.offsetOfActual(output_.count() - 1) + 1)) {
            return "";
        }
        before.data = const_cast<std::byte*>(initial.data());
        const auto isUnchanged = [&](Index i) {
            return before.load<Index>(output_.offsetOfActual(i)) == after.load<Index>(output_.offsetOfActual(i));
        };
        if (!all(isUnchanged)) {
            return "";
        }
        for (Index i = 0; i < output_.count(); ++i) {
            if (!isUnchanged(i)) {
                return "the failing elements were never written";
            }
        }
        return "output never written";
    }

    std::string place() const {
        if (failing_.size() == 1) {
            return output_.count() > 1 ? "only one element" : "";
        }
        for (Index axis = output_.actual().sizes.size() - 1; axis >= 0; --axis) {
            if (std::string band = bandAlong(axis); !band.empty()) {
                return band;
            }
        }
        return borders();
    }

    std::string values() const {
        if (all([&](Index i) { return !std::isfinite(output_.actualAt(i)) && std::isfinite(output_.exactAt(i)); })) {
            return "NaN or infinity in place of a number: an intermediate value may have overflowed";
        }
        if (all([&](Index i) { return !std::isfinite(output_.exactAt(i)); })) {
            return "only where the result should be a NaN or an infinity";
        }
        if (std::ssize(failing_) < leastForValuePattern) {
            return "";
        }
        if (all([&](Index i) { return output_.actualAt(i) == 0; })) {
            return "the failing elements are all 0";
        }
        if (isReordered()) {
            return "the right values in the wrong places: check the strides and the order of the axes";
        }
        if (const auto factor = common([&](Index i) { return output_.actualAt(i) / output_.exactAt(i) - 1; })) {
            return fmt::format("the failing elements are {:.6g} times the right value", 1 + *factor);
        }
        if (const auto offset = common([&](Index i) { return output_.actualAt(i) - output_.exactAt(i); })) {
            return fmt::format("the failing elements are all off by {:+.3g}", *offset);
        }
        return shortFormat();
    }

private:
    bool all(FunctionRef<bool(Index)> holds) const { return std::all_of(failing_.begin(), failing_.end(), holds); }

    bool isTelling(double shareOfTensor) const {
        return shareOfTensor <= 0.75 && std::pow(shareOfTensor, static_cast<double>(failing_.size() - 1)) < chance;
    }

    std::string bandAlong(Index axis) const {
        const Dims& sizes = output_.actual().sizes;
        const Index stride = packedStrides(sizes)[axis];
        Index first = failing_.back() / stride % sizes[axis];
        Index last = first;
        for (const Index i : failing_) {
            first = std::min(first, i / stride % sizes[axis]);
            last = std::max(last, i / stride % sizes[axis]);
            if (last - first + 1 == sizes[axis]) {
                return "";
            }
        }
        const Index width = last - first + 1;
        const bool fillsBand = std::ssize(failing_) == output_.count() / sizes[axis] * width && width < sizes[axis];
        if (!fillsBand && !isTelling(static_cast<double>(width) / static_cast<double>(sizes[axis]))) {
            return "";
        }
        const std::string positions = positionsOf(width, axis, sizes.size());
        if (first == 0 || last == sizes[axis] - 1) {
            return fmt::format("only the {} {}", first == 0 ? "first" : "last", positions);
        }
        return width == 1 ? fmt::format("only one {}, at {}", positions, first)
                          : fmt::format("only {}, from {} to {}", positions, first, last);
    }

    /// Of the axes after batch and channel, or of a matrix's two.
    std::string borders() const {
        const Dims& sizes = output_.actual().sizes;
        const Index firstAxis = sizes.size() > 2 ? 2 : 0;
        Index deepest = INT32_MAX;
        for (const Index size : sizes.from(firstAxis)) {
            deepest = size > 1 ? std::min(deepest, (size + 1) / 2) : deepest;
        }
        Index depth = 0;
        for (const Index i : failing_) {
            if (depth >= deepest) {
                return "";
            }
            const Dims at = coordinatesOf(i, sizes);
            Index toEdge = INT32_MAX;
            for (Index axis = firstAxis; axis < sizes.size(); ++axis) {
                toEdge = sizes[axis] > 1 ? std::min({toEdge, at[axis], sizes[axis] - 1 - at[axis]}) : toEdge;
            }
            depth = std::max(depth, toEdge + 1);
        }
        double interior = 1;
        for (const Index size : sizes.from(firstAxis)) {
            interior *=
                size > 1 ? static_cast<double>(std::max(size - 2 * depth, Index{0})) / static_cast<double>(size) : 1;
        }
        const bool isBorder = interior < 1 && std::pow(1 - interior, static_cast<double>(failing_.size())) < chance;
        return isBorder ? "only at the borders" : "";
    }

    bool isReordered() const {
        std::vector<double> actual;
        std::vector<double> exact;
        // Sums do not depend on the order, and are much quicker to compare than sorted values.
        double difference = 0;
        double distance = 0;
        for (const Index i : failing_) {
            difference += std::abs(output_.actualAt(i)) - std::abs(output_.exactAt(i));
            distance += std::abs(output_.actualAt(i) - output_.exactAt(i));
        }
        if (!(std::abs(difference) < distance / 1000) ||
            (failing_.size() > 1 << 18 && std::abs(difference) > distance / 1e5)) {
            return false;
        }
        for (const Index i : failing_) {
            actual.push_back(output_.actualAt(i));
            exact.push_back(output_.exactAt(i));
        }
        std::sort(actual.begin(), actual.end());
        std::sort(exact.begin(), exact.end());
        double after = 0;
        for (std::size_t k = 0; k < failing_.size(); ++k) {
            after += std::abs(actual[k] - exact[k]);
        }
        return after < distance / 1000;
    }

    /// The value that a measure has on every failing element, to within 2%.
    std::optional<double> common(FunctionRef<double(Index)> measure) const {
        const double first = measure(failing_.front());
        const bool isCommon = all([&](Index i) { return std::abs(measure(i) - first) <= 0.02 * std::abs(first); });
        return isCommon && std::isfinite(first) ? std::optional(first) : std::nullopt;
    }

    std::string shortFormat() const {
        const auto fits = [&](const NumberFormat& format) {
            return format.epsilon > formatOf(output_.actual().type).epsilon && isFloat(output_.actual().type) &&
                   all([&](Index i) { return format.holds(output_.actualAt(i)); }) &&
                   !all([&](Index i) { return format.holds(output_.exactAt(i)); });
        };
        return fits(bfloat16)  ? "the values have only bfloat16's precision"
               : fits(float16) ? "the values have only float16's precision"
                               : "";
    }

    const Comparison& output_;
    std::vector<Index> failing_;
};

} // namespace

std::vector<std::string> likelyCauses(const Comparison& output, const TensorVerdict& verdict, Bytes initial) {
    const Evidence evidence(output, verdict);
    std::vector<std::string> causes;
    if (!evidence.empty()) {
        const std::string unwritten = evidence.neverWritten(initial);
        causes = {unwritten, evidence.place(), unwritten.empty() ? evidence.values() : ""};
        std::erase(causes, "");
    } else if (verdict.statistic && !verdict.statistic->passed()) {
        causes = {"lost precision: no element is out of bounds, but together their errors are too large"};
    }
    return causes;
}

} // namespace dmlref::oracle
