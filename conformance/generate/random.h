// The standard library's distributions differ between platforms, and so does libm. These use integers and IEEE 754's
// basic operations only.
//
// C++ leaves the order of a call's arguments, and of an operator's operands, to the compiler. So draw at most once
// in an expression, unless it is a braced list.
#pragma once

#include "core/dims.h"

#include <vector>

namespace dmlref::generate {

/// SplitMix64.
class Random {
public:
    /// Streams with different names are independent.
    Random(std::uint64_t seed, std::string_view stream) : state_(seed) {
        for (const char letter : stream) {
            state_ = bits() ^ static_cast<unsigned char>(letter);
        }
    }

    std::uint64_t bits() {
        std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return mixed ^ mixed >> 31;
    }

    Index below(Index count) { return static_cast<Index>(bits() % static_cast<std::uint64_t>(count)); }
    /// Both ends included.
    Index between(Index least, Index most) { return least + below(most - least + 1); }
    bool oneIn(Index count) { return below(count) == 0; }
    double uniform(double low, double high) {
        return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
    }
    double sign() { return oneIn(2) ? -1 : 1; }

    template <typename T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[below(std::ssize(choices))];
    }
    template <typename T>
    T pick(const std::vector<T>& choices) {
        return choices[below(std::ssize(choices))];
    }

    /// 0 to count - 1, in random order.
    std::vector<Index> permutation(Index count) {
        std::vector<Index> order(count);
        for (Index position = 0; position < count; ++position) {
            const Index other = below(position + 1);
            order[position] = order[other];
            order[other] = position;
        }
        return order;
    }

private:
    std::uint64_t state_;
};

} // namespace dmlref::generate
