#include "core/parallel.h"
#include "core/scratch_pool.h"

#include <doctest/doctest.h>

using namespace dmlref;

TEST_CASE("scratch memory waits in the executor's pool, and serves one user at a time") {
    constexpr std::size_t size = 1 << 18;
    Executor({.threads = 1}).run([] {
        const std::byte* first = ScratchMemory(size - 100).data();
        std::unique_ptr<std::byte[]> spare = currentScratchPool()->take(size);
        REQUIRE(spare.get() == first);
        currentScratchPool()->keep(std::move(spare), size);

        const ScratchMemory larger(size + 1);
        const ScratchMemory again(size);
        const ScratchMemory meanwhile(size);
        CHECK(larger.data() != first);
        CHECK(again.data() == first);
        CHECK(meanwhile.data() != first);
    });
}

TEST_CASE("a full pool frees its oldest block") {
    ScratchPool pool(1);
    for (std::size_t size = 1; size <= 100; ++size) {
        pool.keep(std::make_unique<std::byte[]>(size), size);
    }
    CHECK((pool.take(1) == nullptr));
    CHECK((pool.take(100) != nullptr));
}
