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
            // A recurrent operator's sequence is run up to the element, so its sample is one run in the middle.
            const bool isRecurrent = limits.isRecurrentOutput(index) && output->count() > 1024;
            outputs_.emplace_back(*output, actual[index], limits.roundsOutput(index),
                                  isRecurrent ? sampleOf(output->count() / 2, 1) : sampleOf(output->count()));
        }
    }
}

void Examination::choose(FunctionRef<void(Comparison&)> want) {
    for (Comparison& output : outputs_) {
        output.limits().wantNone();
    }
    std::for_each(outputs_.begin(), outputs_.end(), want);
}

void Examination::rate(Depth depth, FunctionRef<void(Comparison&)> want) {
    choose(want);
    rateWanted(depth);
}

void Examination::rateWanted(Depth depth) {
    limits_.bound(depth);
    for (Comparison& output : outputs_) {
        output.rate();
    }
}

void Examination::rateInSample(Depth depth, FunctionRef<bool(const Comparison&, Index position)> isChosen) {
    rate(depth, [&](Comparison& output) {
        output.limits().wantsRows = true;
        for (Index position = 0; position < std::ssize(output.sample()); ++position) {
            if (isChosen(output, position)) {
                output.limits().want(output.sample()[position]);
                if (depth == Depth::Orders) {
                    output.studied.push_back(output.sample()[position]);
                }
            }
        }
    });
    for (Comparison& output : outputs_) {
        output.limits().wantsRows = false;
    }
}

void Examination::rateSample() {
    for (Comparison& output : outputs_) {
        output.limits().rowMembers.clear();
        output.studied.clear();
    }
    rateInSample(Depth::Orders, [](const Comparison&, Index) { return true; });
    std::for_each(outputs_.begin(), outputs_.end(), std::mem_fn(&Comparison::rateSample));
}

void Examination::rateSampleQuickly() {
    const auto isStudied = [](const Comparison& output, Index position) {
        return std::ssize(output.sample()) < fullSample || position / sampleRunLength % 8 == 3;
    };
    if (!limits_.endsInProducts()) {
        return rateSample();
    }
    for (Comparison& output : outputs_) {
        output.limits().rowMembers.clear();
    }
    rateInSample(Depth::Orders, isStudied);
    rateInSample(Depth::Moments, std::not_fn(isStudied));
    std::for_each(outputs_.begin(), outputs_.end(), std::mem_fn(&Comparison::rateSample));
    if (anyFails() && !isSampleStudied()) {
        rateSample();
    }
}

bool Examination::isSampleStudied() const {
    return std::all_of(outputs_.begin(), outputs_.end(),
                       [](const Comparison& output) { return output.studied.size() == output.sample().size(); });
}

void Examination::rateRest() {
    // Where the sample fails, its limits are full ones, so it tells about how many elements really fail.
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
    choose([&](Comparison& output) { suspects += output.wantDiffering(); });
    // Several outputs may share their limits, and what settles an element in one does not in the others.
    if (!isCertain && suspects > fullSample && outputs_.size() == 1 && limits_.hasFloors()) {
        limits_.bound(Depth::Floors);
        outputs_[0].settleByFloors();
    }
    rateWanted(Depth::Moments);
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
    examination.rateSampleQuickly();
    examination.rateRest();
    // The search for a cause starts from the sample's full limits.
    if (examination.anyFails() && !examination.isSampleStudied()) {
        examination.rateSample();
    }
    return examination.anyFails() && limits.studyEarlierNodes() ? examine(limits, actual) : std::move(examination);
}

} // namespace dmlref::oracle
