// The memory that kernels allocate. In large.json, a float64 copy of a whole tensor or score matrix would be too much.
#include "format/case_file.h"
#include "ops/operator.h"

#include <doctest/doctest.h>
#include <malloc.h>

#include <atomic>

using namespace dmlref;

namespace {

std::atomic<Index> liveBytes;
std::atomic<Index> peakBytes;

} // namespace

void* operator new(std::size_t bytes) {
    void* memory = std::malloc(bytes);
    const Index live = liveBytes += static_cast<Index>(malloc_usable_size(memory));
    for (Index peak = peakBytes; live > peak && !peakBytes.compare_exchange_weak(peak, live);) {
    }
    return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
    liveBytes -= static_cast<Index>(malloc_usable_size(memory));
    std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
    operator delete(memory);
}

TEST_CASE("scratch memory stays under a quarter of the tensors' size plus 64 MiB") {
    for (const std::string file : {"/data/bench/workloads.json", "/tests/scratch/large.json"}) {
        Index mostScratch = 0;
        for (const format::Case& large : format::readCases(DMLREF_SOURCE_DIR + file)) {
            const ops::Operator op(*large.desc);
            std::vector<std::unique_ptr<void, void (*)(void*)>> buffers;
            Index tensorBytes = 0;
            const auto zerosFor = [&](std::span<const Slot> slots) {
                std::vector<Memory> memory;
                for (const Slot& slot : slots) {
                    const Index bytes = slot.tensor == nullptr ? 0 : slot.tensor->minimumBytes();
                    tensorBytes += bytes;
                    memory.push_back(
                        {static_cast<std::byte*>(buffers.emplace_back(std::calloc(bytes, 1), std::free).get())});
                }
                return memory;
            };
            const std::vector<Memory> inputs = zerosFor(op.inputs());
            const std::vector<Memory> outputs = zerosFor(op.outputs());
            // A new one, so that no memory kept from an earlier case goes uncounted.
            const Executor executor({.threads = 2});
            const Index before = peakBytes = liveBytes.load();
            executor.run([&] { op.run(inputs, outputs); });
            CHECK_MESSAGE(peakBytes - before <= tensorBytes / 4 + (64 << 20), large.name);
            mostScratch = std::max(mostScratch, peakBytes - before);
        }
        CHECK(mostScratch > 0);
        fmt::print("{}: at most {:.1f} MiB of scratch\n", file, static_cast<double>(mostScratch) / (1 << 20));
    }
}
