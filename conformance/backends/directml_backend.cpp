#include "backends/directml_backend.h"

#include "backends/bound_case.h"
#include "backends/capabilities.h"
#include "com/errors.h"
#include "command/terminal.h"
#include "format/names.h"

#include <dmlref/messages.h>

namespace dmlref::conformance {
namespace {

using format::Case;
using format::Result;

Result failure(const Case& testCase, HRESULT code, std::string message) {
    return {.name = testCase.name, .error = format::hresultName(code), .message = std::move(message)};
}

/// While it lives, collects what the libraries say: the reason for a refusal belongs in the result.
class LibraryMessages {
public:
    LibraryMessages() { dmlrefSetMessageHandler(collect, this); }
    LibraryMessages(const LibraryMessages&) = delete;
    LibraryMessages& operator=(const LibraryMessages&) = delete;

    ~LibraryMessages() {
        dmlrefSetMessageHandler(nullptr, nullptr);
        readDebugLayer();
        for (const std::string& message : messages_) {
            warn(message);
        }
    }

    /// Its debug layer is heard too, and it stays alive for that.
    void listenTo(ID3D12Device* device) { device_ = device; }

    /// The first message, which is then not printed.
    std::string takeOr(std::string fallback) {
        readDebugLayer();
        if (!messages_.empty()) {
            fallback = std::move(messages_.front());
            messages_.erase(messages_.begin());
        }
        return fallback;
    }

private:
    void readDebugLayer() {
        for (std::string& text : takeDebugMessages(device_.Get())) {
            messages_.push_back(std::move(text));
        }
    }

    static void collect(void* context, const char* where, const char* message) {
        static_cast<LibraryMessages*>(context)->messages_.push_back(fmt::format("{}: {}", where, message));
    }

    ComPtr<ID3D12Device> device_;
    std::vector<std::string> messages_;
};

class ApiBackend : public DirectMlBackend {
public:
    ApiBackend(std::function<Devices()> open, bool isReference, Index maxCaseBytes, std::string profile)
        : open_(std::move(open)), session_(open_()), description_(session_->devices().name),
          capabilities_(session_->devices()), isReference_(isReference), maxCaseBytes_(maxCaseBytes),
          profile_(std::move(profile)) {}

    std::string description() const override { return description_; }
    std::string declaredProfile() const override { return profile_; }
    bool isReference() const override { return isReference_; }

    Result run(const Case& testCase) override {
        Result result = runOnce(testCase);
        if (!isReference_) {
            markUnwritten(testCase, result);
        }
        return result;
    }

    Timing time(const Case& testCase, const BenchSettings& settings) override {
        constexpr Index leastRepeats = 5;
        constexpr Index mostRepeats = 10000;
        constexpr double budgetSeconds = 1;
        std::vector<double> seconds;
        Result result = execute(testCase, [&](BoundCase& bound) {
            bound.dispatch(); // warms caches and starts threads
            session_->finish();
            bound.dispatch(settings.dispatchesPerList);
            double total = 0;
            session_->finish([&](double elapsed) {
                throwIfInterrupted();
                seconds.push_back(elapsed / static_cast<double>(settings.dispatchesPerList));
                total += elapsed;
                const Index done = std::ssize(seconds);
                return settings.repeats > 0 ? done < settings.repeats
                                            : done < leastRepeats || (total < budgetSeconds && done < mostRepeats);
            });
            return Result{.name = testCase.name};
        });
        return {std::move(result), std::move(seconds)};
    }

private:
    Result runOnce(const Case& testCase) {
        return execute(testCase, [&](BoundCase& bound) {
            bound.dispatch();
            return bound.collect(isReference_);
        });
    }

    /// In a narrow type the poison is an ordinary value. A second run over other bytes tells whether it was written.
    void markUnwritten(const Case& testCase, Result& result) {
        constexpr Index widestOrdinary = 8;
        const auto isPoison = [](const format::Buffer& buffer, Index offset) {
            return buffer.at(offset).bits == poisonAt(buffer.type, offset).bits;
        };
        format::Buffers fillings;
        for (const auto& [name, output] : result.outputs) {
            const bool mayHide = bitsOf(output.type) <= widestOrdinary && initialValues(testCase, name) == nullptr;
            for (Index offset = 0; mayHide && offset < output.count; ++offset) {
                if (isPoison(output, offset)) {
                    fillings[name] = format::Buffer::of(output.type, output.count);
                    break;
                }
            }
        }
        if (fillings.empty()) {
            return;
        }
        Case overZeros = testCase;
        overZeros.inputs.insert(fillings.begin(), fillings.end());
        for (const auto& [name, second] : runOnce(overZeros).outputs) {
            format::Buffer& first = result.outputs.at(name);
            for (Index offset = 0; fillings.contains(name) && offset < first.count; ++offset) {
                if (isPoison(first, offset) && second.at(offset).bits == 0) {
                    first.ignore(offset);
                }
            }
        }
    }

    Result execute(const Case& testCase, FunctionRef<Result(BoundCase&)> work) {
        if (std::string reason = capabilities_.whyUnsupported(testCase); !reason.empty()) {
            return {.name = testCase.name, .unsupported = std::move(reason)};
        }
        LibraryMessages messages;
        bool isCompiled = false;
        try {
            if (!session_) {
                session_.emplace(open_());
            }
            if (const auto& extensible = session_->devices().extensible; extensible != nullptr) {
                extensible->setExtensions(testCase.extensions());
            }
            messages.listenTo(session_->devices().d3d12.Get());
            IDMLDevice* device = session_->devices().dml.Get();
            ComPtr<IDMLCompiledOperator> compiled = testCase.desc
                                                        ? compile(device, *testCase.desc, testCase.executionFlags)
                                                        : compile(device, *testCase.graph, testCase.executionFlags);
            isCompiled = true;
            if (!testCase.error.empty()) {
                return {.name = testCase.name}; // accepted, but not safe to dispatch
            }
            format::requireWithinLimit(testCase, maxCaseBytes_);
            requireInputs(testCase);
            BoundCase bound(*session_, testCase, std::move(compiled));
            return work(bound);
        } catch (const com::Error& error) {
            if (session_ && (isCompiled || FAILED(session_->removedReason()))) {
                session_.reset();
            }
            return failure(testCase, error.code(), messages.takeOr(error.what()));
        } catch (const std::bad_alloc&) {
            session_.reset();
            return failure(testCase, E_OUTOFMEMORY, "out of memory");
        }
    }

    std::function<Devices()> open_;
    std::optional<Session> session_;
    std::string description_;
    Capabilities capabilities_;
    bool isReference_;
    Index maxCaseBytes_;
    std::string profile_;
};

} // namespace

std::unique_ptr<DirectMlBackend> DirectMlBackend::make(std::function<Devices()> open, bool isReference,
                                                       Index maxCaseBytes, std::string profile) {
    return std::make_unique<ApiBackend>(std::move(open), isReference, maxCaseBytes, std::move(profile));
}

} // namespace dmlref::conformance
