#include "core/element.h"
#include "core/number_format.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace dmlref;

namespace {

/// From the definition of a binary format, which goes on past its largest number here.
double valueOf(int bits, int fractionBits, int bias) {
    const int one = 1 << fractionBits;
    return bits < one ? std::ldexp(bits, 1 - bias - fractionBits)
                      : std::ldexp(one + bits % one, bits / one - bias - fractionBits);
}

/// IEEE 754's binary16, the upper half of its binary32, and the two formats of OCP's 8-bit specification.
constexpr struct {
    DataType type;
    int fractionBits;
    int bias;
    int largestBits;
} narrowTypes[] = {{DataType::Float16, 10, 15, 0x7bff},
                   {DataType::Bfloat16, 7, 127, 0x7f7f},
                   {DataType::Float8E4m3fn, 3, 7, 0x7e},
                   {DataType::Float8E5m2, 2, 15, 0x7b}};

} // namespace

TEST_CASE("every narrow float converts exactly, and every midpoint between two rounds to the even one") {
    for (const auto& narrow : narrowTypes) {
        const NumberFormat& format = formatOf(narrow.type);
        const int sign = 1 << (bitsOf(narrow.type) - 1);
        const auto read = [&](int bits) { return Scalar{narrow.type, static_cast<std::uint64_t>(bits)}.as<double>(); };
        const auto roundsTo = [&](double value, int bits) {
            const bool agrees =
                std::isnan(read(bits)) ? std::isnan(format.rounded(value)) : format.rounded(value) == read(bits);
            return agrees && Scalar::of(narrow.type, value).bits == static_cast<std::uint64_t>(bits);
        };
        int wrong = 0;
        for (int bits = 0; bits <= narrow.largestBits; ++bits) {
            const double value = valueOf(bits, narrow.fractionBits, narrow.bias);
            const double midpoint = (value + valueOf(bits + 1, narrow.fractionBits, narrow.bias)) / 2;
            wrong += read(bits) != value || read(bits | sign) != -value;
            wrong += !roundsTo(value, bits) || !roundsTo(-value, bits | sign) || !roundsTo(midpoint, bits + bits % 2);
            // By way of float, these two would round twice.
            wrong +=
                !roundsTo(std::nextafter(midpoint, 0), bits) || !roundsTo(std::nextafter(midpoint, 1e99), bits + 1);
            wrong += !format.holds(value) || format.holds(midpoint) || format.truncated(-midpoint) != -value;
        }
        CAPTURE(format.name);
        CHECK(wrong == 0);
        CHECK(read(narrow.largestBits) == format.largest);
        CHECK(roundsTo(1e300, narrow.largestBits + 1));
        CHECK(roundsTo(INFINITY, narrow.largestBits + 1));
        CHECK(roundsTo(-1e-300, sign));
        CHECK(std::isinf(read(narrow.largestBits + 1)) == (narrow.type != DataType::Float8E4m3fn));
        CHECK(std::isnan(narrowedTo<double>(narrow.type, double{NAN})));
        CHECK(std::isnan(format.rounded(NAN)));
    }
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
    constexpr Index midpoint = (Index{1} << 60) + (Index{1} << 52);
    for (const Index sign : {1, -1}) {
        CHECK(narrowedTo<Index>(DataType::Bfloat16, sign * midpoint) == sign * (Index{1} << 60));
        CHECK(narrowedTo<Index>(DataType::Bfloat16, sign * (midpoint + 1)) == sign * (midpoint + (Index{1} << 52)));
    }
}
