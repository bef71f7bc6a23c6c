#include "oracle/lost_terms.h"

#include "ops/linear/gemm.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

constexpr Index mostElements = 128;
constexpr double falseCauseRate = 1e-6;

/// Of errors on one other figure of their elements.
class Regression {
public:
    void add(double x, double error) {
        sum_ += x;
        squares_ += x * x;
        products_ += x * error;
    }

    /// For `count` errors that add up to 0.
    double slope(double count) const { return products_ / (squares_ - sum_ * sum_ / count); }
    double explainedSquares(double count) const { return slope(count) * products_; }

private:
    double sum_ = 0;
    double squares_ = 0;
    double products_ = 0;
};

/// A or B, as it is multiplied.
Tensor factorOf(const Problem& problem, Index slot) {
    const GraphNode& node = problem.graph.nodes[0];
    const auto transform = static_cast<MatrixTransform>((*node.desc)[slot == 0 ? "TransA" : "TransB"].integers[0]);
    const Bytes bytes = problem.inputs[node.inputs[slot]->index];
    return ops::transformed(node.slots(FieldKind::Input)[slot].tensor->view(bytes.data()), transform);
}

/// By element, for some of the sample, and less their mean.
std::map<Index, double> errorsOf(const Comparison& output) {
    std::map<Index, double> errors;
    double sum = 0;
    for (Index k = 0; k < std::ssize(output.sample()); k += ceilDivide(std::ssize(output.sample()), mostElements)) {
        const Index i = output.sample()[k];
        sum += errors[i] = output.actualAt(i) - output.exactAt(i);
    }
    for (auto& entry : errors) {
        entry.second -= sum / static_cast<double>(errors.size());
    }
    return errors;
}

/// Entry [j][n] is on the sum of the nth stretch of 2^j terms. None is longer than an eighth of them.
std::vector<std::vector<Regression>> regressOnStretches(const Problem& problem, const Dims& sizes,
                                                        const std::map<Index, double>& errors) {
    const Tensor a = factorOf(problem, 0);
    const Tensor b = factorOf(problem, 1).transposed();
    const double alpha = (*problem.graph.nodes[0].desc)["Alpha"].numbers[0];
    std::vector<std::vector<Regression>> all;
    for (Index width = 1; 8 * width <= a.size(-1); width *= 2) {
        all.emplace_back(ceilDivide(a.size(-1), width));
    }
    for (const auto& [i, error] : errors) {
        const Dims at = coordinatesOf(i, sizes);
        const Dims batch = at.first(at.size() - 2);
        const auto terms = simd::readAll<double>(a.at(batch).select(0, at[at.size() - 2]));
        terms *= simd::readAll<double>(b.at(batch).select(0, at.back()));
        for (std::vector<Regression>& stretches : all) {
            for (Index n = 0; n < std::ssize(stretches); ++n) {
                const double sum = terms[n];
                stretches[n].add(alpha * sum, error);
                terms[n / 2] = n % 2 == 0 ? sum : terms[n / 2] + sum;
            }
        }
    }
    return all;
}

} // namespace

std::string termsBehind(const Problem& problem, const Comparison& output) {
    if (problem.graph.nodes.size() != 1 || problem.graph.nodes[0].desc->type() != OperatorType::Gemm) {
        return "";
    }
    const std::map<Index, double> errors = errorsOf(output);
    const auto count = static_cast<double>(errors.size());
    double squares = 0;
    double largestSquare = 0;
    Regression onWholeSum;
    for (const auto& [i, error] : errors) {
        squares += error * error;
        largestSquare = std::max(largestSquare, error * error);
        onWholeSum.add(output.exactAt(i), error);
    }
    // Some stretch always follows an error that only one or two elements have.
    if (!(largestSquare < squares / 2) || count < 8) {
        return "";
    }
    // By chance, each of 2K stretches leaves less than a share s unexplained with probability s^((count - 2) / 2).
    const Index length = factorOf(problem, 0).size(-1);
    const double leftByChance = std::pow(falseCauseRate / 2 / static_cast<double>(length), 2 / (count - 2));
    double best = std::fmax(onWholeSum.explainedSquares(count), squares * (1 - leftByChance));
    std::string cause;
    Index width = 1;
    for (const std::vector<Regression>& stretches : regressOnStretches(problem, output.limits().sizes(), errors)) {
        for (Index n = 0; n < std::ssize(stretches); ++n) {
            // Cutting operands errs by a small share of the largest terms.
            const double slope = stretches[n].slope(count);
            if (stretches[n].explainedSquares(count) > best && std::abs(slope) > 0.25 && std::abs(slope) < 4) {
                best = 1.001 * stretches[n].explainedSquares(count);
                cause = fmt::format("each sum's terms around {} to {} are {}", n * width,
                                    std::min((n + 1) * width, length) - 1,
                                    slope < 0 ? "missing or replaced" : "counted more than once");
            }
        }
        width *= 2;
    }
    return cause;
}

} // namespace dmlref::oracle
