// A number that carries a few dozen samples of its error. Unlike an Estimate's, they have signs, so errors that cancel
// or die away in a recurrence do so here too.
#pragma once

#include "model/estimate.h"

#include <array>

namespace dmlref::model {

class Traced {
public:
    static constexpr int sampleCount = 32;

    double value;
    /// The first samples follow errors that all go one way. The others give each error a random sign.
    std::array<float, sampleCount> samples{};

    Traced(double exact = 0) : value(exact) {}

    /// Adds a new source of error.
    void disturb(const Error& error);
    /// Adds that of one step whose result is as large as `size`.
    void round(const Arithmetic& arithmetic, double size);
    /// Adds that of narrowing, to nearest or toward zero.
    void narrow(const NumberFormat& format);
    /// Adds the errors of another number, times the derivative of this one by it.
    void inherit(const Traced& other, double derivative);

    Error error() const;

private:
    enum Sample { Truncated, Upward, Outward, FirstRandom };

    void addRandom(double deviation);
};

} // namespace dmlref::model
