// CreateOperator, then a dispatch, on a mutated case of the suite in DMLREF_FUZZ_CASES. An input is read from its end:
// the operator, the case, the device, then changes to the desc and to its tensors' contents.
// DMLREF_FUZZ_PRINT=1 prints each case, for `dmlref check`.
#include "api/desc_conversion.h"
#include "core/settings.h"
#include "format/case_file.h"
#include "invariant.h"
#include "mutations.h"
#include "session/session.h"

#include <set>

namespace dmlref::fuzz {
namespace {

/// Larger descs are created and compiled, but not run: their time would tell nothing.
constexpr Index maxElements = 1 << 13;

/// Fields that say how many steps one output element takes.
bool isQuick(const OperatorDesc& desc) {
    constexpr Index maxSteps = 1 << 12;
    for (const char* field : {"WindowSize", "WindowSizes", "MinimumSamplesPerOutput", "MaximumSamplesPerOutput"}) {
        double steps = 1;
        for (const Index value : desc.schema->indexOf(field) < 0 ? std::vector<Index>() : desc[field].integers) {
            steps *= static_cast<double>(value) * static_cast<double>(field[0] == 'M' ? value : 1);
        }
        if (steps > maxSteps) {
            return false;
        }
    }
    return true;
}

bool isSmall(const std::vector<Slot>& slots) {
    return std::all_of(slots.begin(), slots.end(), [](const Slot& slot) {
        return slot.tensor == nullptr ||
               std::max(Dims(slot.tensor->sizes).product(), slot.tensor->bufferElements()) <= maxElements;
    });
}

/// The case's values for that slot, repeated or converted to fit its mutated tensor.
format::Buffer valuesFor(const Slot& slot, const format::Buffers& known) {
    format::Buffer values = format::Buffer::of(*slot.tensor);
    if (const auto old = known.find(slot.name); old != known.end()) {
        for (Index offset = 0; offset < values.count; ++offset) {
            values.set(offset, Scalar::of(values.type, old->second.at(offset % old->second.count).as<double>()));
        }
    }
    return values;
}

class Fuzzer {
public:
    Fuzzer() : seeds_(allOperators().size()) {
        const std::string folder = environmentVariable("DMLREF_FUZZ_CASES");
        invariant(!folder.empty(), "DMLREF_FUZZ_CASES names a folder of cases");
        const std::set<format::Path> files(std::filesystem::directory_iterator(folder), {});
        for (const format::Path& file : files) {
            for (format::Case& seed :
                 file.extension() == ".json" ? format::readCases(file) : std::vector<format::Case>()) {
                if (seed.desc && seed.error.empty()) {
                    seeds_[static_cast<std::size_t>(seed.desc->type()) - 1].push_back(std::move(seed));
                }
            }
        }
        const test::ScopedVariable oneThread("DMLREF_THREADS", "1");
        for (const char* precision : {"reference", "fast"}) {
            for (const char* simd : {"AVX3", "AVX2", "SCALAR"}) {
                const test::ScopedVariable variables[] = {{"DMLREF_PRECISION", precision}, {"DMLREF_SIMD", simd}};
                sessions_.emplace_back();
            }
        }
    }

    ~Fuzzer() { std::fprintf(stderr, "%zu operators were dispatched, in %zu runs\n", dispatched_.size(), dispatches_); }

    void run(FuzzedDataProvider bytes) {
        const std::vector<format::Case>& seeds = seeds_[bytes.ConsumeIntegral<std::uint8_t>() % seeds_.size()];
        invariant(!seeds.empty(), "the suite has a valid case of every operator");
        const format::Case& seed = seeds[bytes.ConsumeIntegral<std::uint8_t>() % seeds.size()];
        test::Session& session = sessions_[bytes.ConsumeIntegral<std::uint8_t>() % sessions_.size()];
        session.releaseBuffers();
        format::Case mutant{.name = seed.name, .desc = seed.desc};
        for (int changes = bytes.ConsumeIntegral<std::uint8_t>() % 8; changes > 0; --changes) {
            mutateDesc(*mutant.desc, bytes);
        }
        test::takeMessages();
        ComPtr<IDMLOperator> op;
        if (const HRESULT result = session.tryCreate(*mutant.desc, op); FAILED(result)) {
            const std::string message = test::takeMessages();
            invariant(result == E_INVALIDARG && message.find(seed.desc->schema->name) != std::string::npos,
                      "a refusal is E_INVALIDARG and names the operator: " + message);
            return;
        }
        // As the API saw it: an array ends where its count field says.
        mutant.desc = copyDesc(ApiDesc(*mutant.desc).get());
        test::Compiled compiled;
        const HRESULT result = session.dml->CompileOperator(op.Get(), DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&compiled));
        if (isSmall(mutant.inputSlots()) && isSmall(mutant.outputSlots()) && isQuick(*mutant.desc)) {
            com::check(result, "CompileOperator");
            fillInputs(mutant, seed.inputs, bytes);
            dispatch(session, compiled, mutant);
        }
    }

private:
    static void fillInputs(format::Case& mutant, const format::Buffers& known, FuzzedDataProvider& bytes) {
        for (const Slot& slot : mutant.inputSlots()) {
            if (slot.tensor != nullptr) {
                mutant.inputs[slot.name] = valuesFor(slot, known);
            }
        }
        for (int changes = 0; changes < 16 && bytes.remaining_bytes() != 0 && !mutant.inputs.empty(); ++changes) {
            const std::size_t input = bytes.ConsumeIntegral<std::uint8_t>() % mutant.inputs.size();
            mutateValues(std::next(mutant.inputs.begin(), static_cast<Index>(input))->second, bytes);
        }
    }

    /// Every resource is exactly as large as its tensor, so AddressSanitizer sees any access beyond it.
    void dispatch(test::Session& session, const test::Compiled& op, const format::Case& mutant) {
        if (!environmentVariable("DMLREF_FUZZ_PRINT").empty()) {
            std::fprintf(stderr, "%s\n", format::caseJson(mutant).c_str());
        }
        test::Ranges owned, inputs, outputs;
        for (const Slot& slot : mutant.inputSlots()) {
            test::Range range;
            if (slot.tensor != nullptr) {
                const std::vector<std::byte>& values = mutant.inputs.at(slot.name).bytes;
                range = session.buffer(slot.tensor->totalBytes);
                std::memcpy(test::dataOf(range.Buffer), values.data(), values.size());
            }
            const bool isOwned = slot.tensor != nullptr && slot.tensor->ownedByDml();
            owned.push_back(isOwned ? range : test::Range());
            inputs.push_back(isOwned ? test::Range() : range);
        }
        for (const Slot& slot : mutant.outputSlots()) {
            outputs.push_back(slot.tensor == nullptr ? test::Range() : session.buffer(slot.tensor->totalBytes));
        }
        const HRESULT reason = session.run(op, inputs, outputs, session.initialize(op, owned));
        invariant(reason == S_OK, "a valid desc runs: " + test::takeMessages());
        for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
            if (inputs[slot].Buffer != nullptr) {
                const std::vector<std::byte>& values = mutant.inputs.at(mutant.inputSlots()[slot].name).bytes;
                invariant(std::memcmp(test::dataOf(inputs[slot].Buffer), values.data(), values.size()) == 0,
                          "no input is written");
            }
        }
        dispatched_.insert(mutant.desc->type());
        ++dispatches_;
    }

    /// By operator.
    std::vector<std::vector<format::Case>> seeds_;
    std::vector<test::Session> sessions_;
    std::set<OperatorType> dispatched_;
    std::size_t dispatches_ = 0;
};

Fuzzer& fuzzer() {
    static Fuzzer instance;
    return instance;
}

} // namespace
} // namespace dmlref::fuzz

extern "C" __attribute__((visibility("default"))) int LLVMFuzzerInitialize(int*, char***) {
    dmlref::fuzz::fuzzer();
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    dmlref::fuzz::fuzzer().run({data, size});
    return 0;
}
