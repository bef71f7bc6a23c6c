#include "rig.h"

#include "core/settings.h"
#include "format/case_file.h"
#include "interop/extensions.h"
#include "invariant.h"
#include "mutations.h"
#include "oracle/oracle.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace dmlref::fuzz {
namespace {

constexpr Index maxElements = 1 << 13;
constexpr Index maxJudgedElements = 1 << 8;

struct Rig {
    Rig() : seeds(allOperators().size()) {
        const std::string folder = environmentVariable("DMLREF_FUZZ_CASES");
        invariant(!folder.empty(), "DMLREF_FUZZ_CASES names a folder of cases");
        const std::set<format::Path> files(std::filesystem::directory_iterator(folder), {});
        for (const format::Path& file : files) {
            for (format::Case& seed :
                 file.extension() == ".json" ? format::readCases(file) : std::vector<format::Case>()) {
                if (seed.desc && seed.error.empty()) {
                    seeds[static_cast<std::size_t>(seed.desc->type()) - 1].push_back(std::move(seed));
                }
            }
        }
        for (const char* precision : {"reference", "fast"}) {
            for (const char* simd : {"AVX3", "AVX2", "SCALAR"}) {
                const test::ScopedVariable variables[] = {{"DMLREF_PRECISION", precision}, {"DMLREF_SIMD", simd}};
                test::Session& session = sessions.emplace_back(DML_CREATE_DEVICE_FLAG_NONE);
                invariant(__asan_address_is_poisoned(test::dataOf(session.buffer(4)) + 4) != 0,
                          "AddressSanitizer knows where a buffer ends");
            }
        }
        // Only one, as the debug layer rounds buffers up to whole pages.
        sessions.emplace_back(DML_CREATE_DEVICE_FLAG_DEBUG);
        for (const test::Session& session : sessions) {
            com::query<interop::IExtensible>(session.dml.Get())->setExtensions(Extensions::Allowed);
        }
    }

    ~Rig() {
        std::fprintf(stderr, "%zu operators were dispatched, in %zu runs, of which %zu were judged\n",
                     dispatched.size(), dispatches, judgements);
    }

    /// By operator.
    std::vector<std::vector<format::Case>> seeds;
    std::vector<test::Session> sessions;
    std::set<OperatorType> dispatched;
    std::size_t dispatches = 0;
    std::size_t judgements = 0;
};

Rig& rig() {
    static Rig instance;
    return instance;
}

/// By the fields that say how many steps one output element takes.
bool takesFewSteps(const OperatorDesc& desc, Index maxSteps) {
    for (const char* field : {"WindowSize", "WindowSizes", "MinimumSamplesPerOutput", "MaximumSamplesPerOutput"}) {
        double steps = 1;
        for (const Index value : desc.schema->indexOf(field) < 0 ? std::vector<Index>() : desc[field].integers) {
            steps *= static_cast<double>(value) * static_cast<double>(field[0] == 'M' ? value : 1);
        }
        if (steps > static_cast<double>(maxSteps)) {
            return false;
        }
    }
    return true;
}

bool isWithin(const format::Case& mutant, Index elements) {
    for (const OperatorDesc* desc : mutant.descs()) {
        for (const FieldValue& field : desc->fields) {
            for (const TensorDesc& tensor : field.tensors) {
                if (std::max(Dims(tensor.sizes).product(), tensor.bufferElements()) > elements) {
                    return false;
                }
            }
        }
        if (!takesFewSteps(*desc, elements / 2)) {
            return false;
        }
    }
    return true;
}

std::span<std::byte> contentsOf(const test::Range& range) {
    return range.Buffer == nullptr ? std::span<std::byte>() : std::span(test::dataOf(range.Buffer), range.SizeInBytes);
}

void judge(const format::Case& mutant, const test::Ranges& inputs, const test::Ranges& outputs, bool spoils) {
    std::vector<oracle::Bytes> given;
    std::transform(inputs.begin(), inputs.end(), std::back_inserter(given), contentsOf);
    std::vector<oracle::OutputBuffer> computed;
    for (const test::Range& output : outputs) {
        computed.push_back({.actual = contentsOf(output), .checkUntouched = false});
        if (spoils && output.Buffer != nullptr) {
            contentsOf(output)[1] ^= std::byte{0x11};
        }
    }
    const oracle::Verdict verdict =
        mutant.desc ? oracle::judge(*mutant.desc, given, computed) : oracle::judgeGraph(*mutant.graph, given, computed);
    // A node of a random graph may read bytes that no other wrote.
    invariant(verdict.status() != oracle::Status::Fail || spoils || !mutant.desc,
              "the oracle accepts what dmlref computes: " + toString(verdict));
    ++rig().judgements;
}

} // namespace

const format::Case& pickSeed(FuzzedDataProvider& bytes) {
    const std::vector<format::Case>& seeds = pick(rig().seeds, bytes);
    invariant(!seeds.empty(), "the suite has a valid case of every operator");
    return pick(seeds, bytes);
}

test::Session& pickSession(FuzzedDataProvider& bytes) {
    test::Session& session = pick(rig().sessions, bytes);
    session.releaseBuffers();
    test::takeMessages();
    return session;
}

bool isQuick(const format::Case& mutant) {
    return isWithin(mutant, maxElements);
}

format::Buffer valuesFor(const TensorDesc& tensor, const format::Buffer* known) {
    format::Buffer values = format::Buffer::of(tensor);
    for (Index offset = 0; known != nullptr && offset < values.count; ++offset) {
        values.set(offset, Scalar::of(values.type, known->at(offset % known->count).as<double>()));
    }
    return values;
}

/// Every resource is exactly as large as its tensor, so AddressSanitizer sees any access beyond it.
void dispatch(test::Session& session, const test::Compiled& compiled, format::Case& mutant, FuzzedDataProvider& bytes) {
    const auto judging = bytes.ConsumeIntegral<std::uint8_t>();
    for (int changes = 0; changes < 16 && bytes.remaining_bytes() != 0 && !mutant.inputs.empty(); ++changes) {
        const std::size_t input = bytes.ConsumeIntegral<std::uint8_t>() % mutant.inputs.size();
        mutateValues(std::next(mutant.inputs.begin(), static_cast<Index>(input))->second, bytes);
    }
    if (!environmentVariable("DMLREF_FUZZ_PRINT").empty()) {
        std::fprintf(stderr, "%s\n", format::caseJson(mutant).c_str());
    }
    const std::vector<Slot> slots = mutant.inputSlots();
    test::Ranges all, owned, inputs, outputs;
    for (const Slot& slot : slots) {
        test::Range& range = all.emplace_back();
        if (slot.tensor != nullptr) {
            range = session.buffer(slot.tensor->totalBytes);
            std::ranges::copy(mutant.inputs.at(slot.name).bytes, contentsOf(range).begin());
        }
        const bool isOwned = slot.tensor != nullptr && slot.tensor->ownedByDml();
        owned.push_back(isOwned ? range : test::Range());
        inputs.push_back(isOwned ? test::Range() : range);
    }
    for (const Slot& slot : mutant.outputSlots()) {
        outputs.push_back(slot.tensor == nullptr ? test::Range() : session.buffer(slot.tensor->totalBytes));
    }
    const HRESULT reason = session.run(compiled, inputs, outputs, session.initialize(compiled, owned));
    invariant(reason == S_OK, "what was compiled runs: " + test::takeMessages());
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].tensor != nullptr) {
            const std::vector<std::byte>& values = mutant.inputs.at(slots[slot].name).bytes;
            invariant(std::equal(values.begin(), values.end(), contentsOf(all[slot]).begin()), "no input is written");
        }
    }
    for (const OperatorDesc* desc : mutant.descs()) {
        rig().dispatched.insert(desc->type());
    }
    ++rig().dispatches;
    if (judging % 4 == 0 && isWithin(mutant, maxJudgedElements)) {
        judge(mutant, all, outputs, judging % 16 == 4);
    }
}

} // namespace dmlref::fuzz

/// So that reading the cases does not count against the first input's time.
extern "C" __attribute__((visibility("default"))) int LLVMFuzzerInitialize(int*, char***) {
    dmlref::fuzz::rig();
    return 0;
}
