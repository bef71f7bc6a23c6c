#include "oracle/examination.h"

namespace dmlref::oracle {
namespace {

using model::Depth;

/// Once a result is known to fail in many elements, no more sums than this are studied just to count them.
constexpr Index mostStudiedForCounting = 1024;

} // namespace

Examination::Examination(GraphLimits& limits, std::span<const Tensor> actual) : limits_(limits) {
    for (std::size_t index = 0; index < actual.size(); ++index) {
        if (ops::Limits* output = limits.output(index)) {
            // A recurrent operator's whole sequence is run for any element of it.
            const bool isRecurrent = limits.isRecurrentOutput(index) && output->count() > 1024;
            outputs_.emplace_back(*output, actual[index], limits.roundsOutput(index),
                                  isRecurrent ? sampleOf(output->count(), 1) : sampleOf(output->count()));
        }
    }
}

void Examination::rate(Depth depth, FunctionRef<void(Comparison&)> want) {
    for (Comparison& output : outputs_) {
        output.limits().wantNone();
    }
    std::for_each(outputs_.begin(), outputs_.end(), want);
    limits_.bound(depth);
    for (Comparison& output : outputs_) {
        output.rate();
    }
}

void Examination::rateSample() {
    rate(Depth::Orders, [](Comparison& output) {
        output.limits().wantsRows = true;
        output.limits().rowMembers.clear();
        for (const Index i : output.sample()) {
            output.limits().want(i);
        }
    });
    for (Comparison& output : outputs_) {
        output.limits().wantsRows = false;
        output.rateSample();
    }
}

void Examination::rateRest() {
    // The sample's limits are full ones, so it tells about how many elements really fail.
    Index expected = 0;
    bool isCertain = false;
    for (const Comparison& output : outputs_) {
        const std::span<const Index> sample = output.sample();
        const Index failing =
            std::count_if(sample.begin(), sample.end(), [&](Index i) { return output.ratioAt(i) > 1; });
        expected += failing * output.count() / std::ssize(sample);
        isCertain = isCertain || failing > 0 || output.failsAsAWhole();
    }
    Index suspects = 0;
    rate(Depth::Moments, [&](Comparison& output) { suspects += output.wantDiffering(); });
    if (suspects == 0 || !limits_.sums()) {
        return;
    }
    // What is outside the limit of its moments may still be inside the full one.
    suspects = 0;
    for (Comparison& output : outputs_) {
        suspects += output.wantFailing();
    }
    const bool failsAsAWhole =
        std::any_of(outputs_.begin(), outputs_.end(), [](auto& output) { return output.failsAsAWhole(); });
    hasExactCounts_ = !isCertain || suspects <= mostStudiedForCounting || (suspects > 16 * expected && !failsAsAWhole);
    if (hasExactCounts_ && suspects > 0) {
        rate(Depth::Orders, [](Comparison& output) { output.wantFailing(); });
    }
}

bool Examination::anyFails() const {
    return std::any_of(outputs_.begin(), outputs_.end(), [](const Comparison& output) { return output.fails(); });
}

Examination examine(GraphLimits& limits, std::span<const Tensor> actual) {
    Examination examination(limits, actual);
    examination.rateSample();
    examination.rateRest();
    return examination.anyFails() && limits.studyEarlierNodes() ? examine(limits, actual) : std::move(examination);
}

} // namespace dmlref::oracle
