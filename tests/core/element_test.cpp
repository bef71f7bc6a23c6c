#include "core/element.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace dmlref;

namespace {

/// From IEEE 754's definition of binary16.
double valueOfHalf(int bits) {
    return bits < 0x400 ? std::ldexp(bits, -24) : std::ldexp(0x400 + bits % 0x400, bits / 0x400 - 25);
}

} // namespace

TEST_CASE("every half converts exactly, and every midpoint between two rounds to the even one") {
    int wrong = 0;
    for (int bits = 0; bits < 0x7c00; ++bits) {
        const double value = valueOfHalf(bits);
        const double midpoint = (value + valueOfHalf(bits + 1)) / 2;
        wrong += halfToFloat(bits) != value || halfToFloat(bits | 0x8000) != -value;
        wrong += roundToHalf(value) != bits || roundToHalf(-value) != (bits | 0x8000);
        wrong += roundToHalf(midpoint) != bits + bits % 2;
        // By way of float, these two would round twice.
        wrong += roundToHalf(std::nextafter(midpoint, 0)) != bits;
        wrong += roundToHalf(std::nextafter(midpoint, 1e9)) != bits + 1;
    }
    CHECK(wrong == 0);
    CHECK(roundToHalf(1e300) == 0x7c00);
    CHECK(std::isnan(halfToFloat(roundToHalf(NAN))));
}

TEST_CASE("floats saturate into integers, and integers keep their low bits") {
    CHECK(narrowedTo<Index>(DataType::Int8, -2.75) == -2);
    CHECK(narrowedTo<Index>(DataType::Uint8, -1.0) == 0);
    CHECK(narrowedTo<Index>(DataType::Int4, 100.0) == 7);
    CHECK(narrowedTo<Index>(DataType::Int32, double{NAN}) == 0);
    CHECK(narrowedTo<Index>(DataType::Int64, 0x1p63) == INT64_MAX);
    CHECK(narrowedTo<std::uint64_t>(DataType::Uint64, 0x1p63) == 1ULL << 63);
    CHECK(narrowedTo<Index>(DataType::Int8, Index{200}) == -56);
}

TEST_CASE("a 64-bit integer rounds to float once") {
    CHECK(narrowedTo<double>(DataType::Float32, (Index{1} << 60) + (Index{1} << 36) + 1) == 0x1p60 + 0x1p37);
}
