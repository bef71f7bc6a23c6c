// Each vector primitive against a plain loop, at awkward lengths and alignments.
#include "simd/block.h"
#include "support/run_operator.h"
#include "support/targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace dmlref;
using namespace dmlref::simd;

namespace {

constexpr Index lengths[] = {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 100, 257};

/// Small whole numbers, on which all arithmetic but division is exact.
template <typename T>
std::vector<T> wholeNumbers(Index count, unsigned seed) {
    std::vector<T> result;
    for (const double value : test::randomValues(count, seed, -9, 9)) {
        result.push_back(static_cast<T>(std::floor(value) + (std::floor(value) == 0)));
    }
    return result;
}

template <typename T>
void checkTwin(void (*tuned)(Block<T>, Block<T>), T (*plain)(T, T)) {
    for (const Index length : lengths) {
        for (const Index start : {0, 1, 3}) {
            std::vector<T> x = wholeNumbers<T>(length + 20, 1);
            std::vector<T> y = wholeNumbers<T>(length + 1, 2);
            std::vector<T> expected = x;
            for (Index i = 0; i < length; ++i) {
                expected[start + i] = plain(x[start + i], y[i + 1]);
            }
            tuned({x.data() + start, length}, {y.data() + 1, length});
            CHECK_MESSAGE(x == expected, "length ", length, ", start ", start);
        }
    }
}

} // namespace

TEST_CASE_TEMPLATE("block arithmetic equals a plain loop and stays inside its block", T, double, float) {
    using B = Block<T>;
    test::onEachTarget([] {
        checkTwin<T>([](B x, B y) { assign(x, y); }, [](T, T y) { return y; });
        checkTwin<T>([](B x, B y) { x += y; }, [](T x, T y) { return x + y; });
        checkTwin<T>([](B x, B) { x -= 3; }, [](T x, T) { return x - 3; });
        checkTwin<T>([](B x, B y) { x *= y; }, [](T x, T y) { return x * y; });
        checkTwin<T>([](B x, B y) { x /= y; }, [](T x, T y) { return x / y; });
        checkTwin<T>([](B x, B y) { atLeast(x, y); }, [](T x, T y) { return std::fmax(x, y); });
        checkTwin<T>([](B x, B y) { atMost(x, y); }, [](T x, T y) { return std::fmin(x, y); });
        checkTwin<T>([](B x, B y) { replaceNegative(x, y); }, [](T x, T y) { return x < 0 ? y : x; });
        checkTwin<T>([](B x, B y) { affine(x, 2, y); }, [](T x, T y) { return x * 2 + y; });
        checkTwin<T>([](B x, B y) { addProduct(x, y, y); }, [](T x, T y) { return x + y * y; });
        checkTwin<T>([](B x, B) { apply(Unary::Abs, x); }, [](T x, T) { return std::abs(x); });
    });
}

TEST_CASE("integer blocks equal a plain loop") {
    using T = std::int64_t;
    test::onEachTarget([] {
        checkTwin<T>([](Block<T> x, Block<T> y) { x *= y; }, [](T x, T y) { return x * y; });
        checkTwin<T>([](Block<T> x, Block<T>) { atLeast(x, 2); }, [](T x, T) { return std::max<T>(x, 2); });
        for (const Index length : lengths) {
            std::vector<T> x = wholeNumbers<T>(length, 3);
            CHECK(sum(Block<T>(x.data(), length)) == std::accumulate(x.begin(), x.end(), T{0}));
            x.back() = -10;
            CHECK(minimum(Block<T>(x.data(), length)) == -10);
        }
    });
}

TEST_CASE_TEMPLATE("a sum follows its documented order on every target", T, double, float) {
    test::onEachTarget([] {
        for (const Index length : lengths) {
            std::vector<T> x;
            T partials[32] = {};
            for (const double value : test::randomValues(length, 3, -20, 20)) {
                partials[x.size() % 32] += static_cast<T>(std::sinh(value));
                x.push_back(static_cast<T>(std::sinh(value)));
            }
            for (int half = 16; half > 0; half /= 2) {
                std::transform(partials, partials + half, partials + half, partials, std::plus<>());
            }
            const Block<T> block(x.data(), length);
            CHECK(sum(block) == partials[0]);
            CHECK(maximum(block) == *std::max_element(x.begin(), x.end()));
            CHECK(minimum(block) == *std::min_element(x.begin(), x.end()));
            std::vector<T> whole = wholeNumbers<T>(length, 4);
            const Block<T> exact(whole.data(), length);
            CHECK(dot(exact, exact) == std::inner_product(whole.begin(), whole.end(), whole.begin(), T{0}));
        }
    });
}

TEST_CASE_TEMPLATE("extremes ignore NaN and put -0 below +0", T, double, float) {
    test::onEachTarget([] {
        T values[] = {NAN, -0.0, 0.0, NAN, -INFINITY};
        CHECK(!std::signbit(maximum(Block<T>(values, 5))));
        CHECK(std::signbit(minimum(Block<T>(values, 4))));
        CHECK(std::isnan(maximum(Block<T>(values, 1))));
        CHECK(maximum(Block<T>(values + 3, 2)) == -INFINITY);
        atLeast(Block<T>(values, 5), 0);
        CHECK(std::all_of(values, values + 5, [](T x) { return x == 0 && !std::signbit(x); }));
    });
}
