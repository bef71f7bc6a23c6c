#include "core/parallel.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cfenv>
#include <stdexcept>
#include <vector>

using namespace dmlref;

constexpr Index costly = 1 << 20;

TEST_CASE("every item runs once, under the executor's settings") {
    for (const int threads : {1, 2, 7}) {
        for (const Index count : {0, 1, 5, 1000}) {
            std::vector<int> seen(count);
            Executor({.threads = threads}).run([&] {
                parallelForEach(count, costly, [&](Index item) { seen[item] += currentSettings().threads; });
            });
            CHECK(std::count(seen.begin(), seen.end(), threads) == count);
        }
    }
}

TEST_CASE("the caller's rounding mode reaches no thread, and comes back") {
    const volatile double tiny = 1e-30;
    std::vector<double> sums(64);
    std::fesetround(FE_UPWARD);
    Executor({.threads = 3}).run([&] { parallelForEach(64, costly, [&](Index item) { sums[item] = 1 + tiny; }); });
    const volatile double afterwards = 1 + tiny;
    std::fesetround(FE_TONEAREST);
    CHECK(std::count(sums.begin(), sums.end(), 1.0) == 64);
    CHECK(afterwards > 1);
}

TEST_CASE("running out of memory on any thread reaches the caller") {
    const auto failing = [] {
        parallelForEach(64, costly, [](Index item) { item == 63 ? throw std::bad_alloc() : void(); });
    };
    CHECK_THROWS_AS(Executor({.threads = 3}).run(failing), std::bad_alloc);
}
