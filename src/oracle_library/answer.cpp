#include "oracle_library/answer.h"

#include "com/platform.h"

#include <memory>

namespace dmlref::library {
namespace {

DmlrefStatus statusOf(oracle::Status status) {
    return status == oracle::Status::Pass   ? DMLREF_PASS
           : status == oracle::Status::Fail ? DMLREF_FAIL
                                            : DMLREF_INCONCLUSIVE;
}

/// Points into the facts that it was made from.
struct OwnedTensorVerdict : DmlrefTensorVerdict {
    explicit OwnedTensorVerdict(const oracle::TensorVerdict& facts)
        : DmlrefTensorVerdict{}, causes(nullTerminated(facts.likelyCauses)) {
        name = facts.name.c_str();
        status = statusOf(facts.status());
        elements = facts.elements;
        failingElements = facts.failing;
        unconstrainedElements = facts.unconstrained;
        resolution = facts.resolution;
        if (facts.failing > 0) {
            const oracle::ElementFacts& element = facts.worst;
            rank = static_cast<std::uint32_t>(element.coordinates.size());
            worst = {element.coordinates.data(), element.actual.as<double>(), element.exact, element.limit,
                     element.errorOverBound};
        }
        if (facts.statistic) {
            rootMeanSquare = facts.statistic->rootMeanSquare;
            rootMeanSquareLimit = facts.statistic->limit;
        }
        likelyCauses = causes.data();
    }

    std::vector<const char*> causes;
};

class OwnedVerdict : public DmlrefVerdict {
public:
    OwnedVerdict(DmlrefStatus outcome, std::string text, oracle::Verdict facts = {})
        : DmlrefVerdict{}, facts_(std::move(facts)), text_(std::move(text)) {
        for (oracle::TensorVerdict& tensor : facts_.tensors) {
            // A heat map is as large as the output, and the caller may keep many verdicts.
            tensor.errorOverBound = std::vector<float>();
            failingElements +=
                ownedTensors_.emplace_back(std::make_unique<OwnedTensorVerdict>(tensor))->failingElements;
        }
        if (!facts_.tensors.empty()) {
            reason_ = facts_.reason();
            errorOverBound = facts_.errorOverBound();
            unconstrainedShare = facts_.unconstrainedShare();
            resolution = facts_.resolution();
        }
        tensors_ = nullTerminated<DmlrefTensorVerdict>(ownedTensors_, [](const auto& tensor) { return tensor.get(); });
        readings_ = nullTerminated<char>(facts_.readings, [](const auto& reading) { return reading.id.c_str(); });
        status = outcome;
        message = text_.c_str();
        restsOnReading = facts_.readings.empty() ? 0 : 1;
        estimated = facts_.estimated ? 1 : 0;
        reason = reason_.c_str();
        arithmetic = facts_.arithmetic.c_str();
        passesUnder = facts_.passesUnder.c_str();
        overflowingNode = facts_.overflowingNode.c_str();
        readings = readings_.data();
        tensors = tensors_.data();
    }

private:
    oracle::Verdict facts_;
    std::string text_;
    std::string reason_;
    std::vector<std::unique_ptr<OwnedTensorVerdict>> ownedTensors_;
    std::vector<const DmlrefTensorVerdict*> tensors_;
    std::vector<const char*> readings_;
};

using Work = FunctionRef<std::unique_ptr<OwnedVerdict>()>;

std::unique_ptr<OwnedVerdict> attempt(Work work) {
    try {
        return work();
    } catch (const std::bad_alloc&) {
        return std::make_unique<OwnedVerdict>(DMLREF_ERROR, "Memory ran out\n");
    } catch (const std::exception& error) {
        return std::make_unique<OwnedVerdict>(DMLREF_ERROR, fmt::format("{}\n", error.what()));
    }
}

DmlrefStatus handOver(const DmlrefVerdict** verdict, Work work) {
    if (verdict != nullptr) {
        *verdict = nullptr;
    }
    try {
        std::unique_ptr<OwnedVerdict> owned = attempt(work);
        const DmlrefStatus status = owned->status;
        if (verdict != nullptr) {
            *verdict = owned.release();
        }
        return status;
    } catch (const std::bad_alloc&) {
        return DMLREF_ERROR;
    }
}

} // namespace

DmlrefStatus answer(const DmlrefVerdict** verdict, FunctionRef<void()> work) {
    return handOver(verdict, [&] {
        work();
        return std::make_unique<OwnedVerdict>(DMLREF_PASS, "");
    });
}

DmlrefStatus answerWithVerdict(const DmlrefVerdict** verdict, FunctionRef<oracle::Verdict()> work) {
    return handOver(verdict, [&] {
        oracle::Verdict facts = work();
        const DmlrefStatus status = statusOf(facts.status());
        std::string text = toString(facts);
        return std::make_unique<OwnedVerdict>(status, std::move(text), std::move(facts));
    });
}

} // namespace dmlref::library

DMLREF_EXPORT void dmlrefFreeVerdict(const DmlrefVerdict* verdict) {
    delete static_cast<const dmlref::library::OwnedVerdict*>(verdict);
}
