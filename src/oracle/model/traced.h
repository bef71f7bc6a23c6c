// A number that carries a few dozen samples of its error. Unlike an Estimate's, they have signs, so errors that cancel
// or die away in a recurrence do so here too.
#pragma once

#include "oracle/model/estimate.h"

#include <array>

namespace dmlref::oracle {

class Traced {
public:
    double value;

    Traced(double exact = 0) : value(exact) {}

    /// Adds a new source of error.
    void disturb(const Error& error);
    /// Adds that of one rounding to nearest, in a step whose result is as large as `size`.
    void round(const Format& format, double size);
    /// Adds that of narrowing to float16, to nearest or toward zero.
    void narrow();
    /// Adds the errors of another number, times the derivative of this one by it.
    void inherit(const Traced& other, double derivative);

    Error error() const;

private:
    /// The first samples follow errors that all go one way. The others give each error a random sign.
    enum Sample { Truncated, Upward, Outward, FirstRandom };
    static constexpr int sampleCount = 32;

    void addRandom(double deviation);

    std::array<float, sampleCount> samples_{};
};

} // namespace dmlref::oracle
