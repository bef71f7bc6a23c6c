// The points that Microsoft does not document and where our reading decides results that a backend is held to.
#pragma once

#include "core/desc.h"

#include <functional>

namespace dmlref::ops {

/// A desc, and a change to the values of its inputs.
struct Variant {
    OperatorDesc desc;
    /// Gives the value of an element of the input in this slot. Empty to leave all inputs as they are.
    std::function<double(const Slot& input, double value)> change = {};
};

/// An element depends on a reading if it changes when the thing that the point is about is taken away or read the other
/// way.
struct Reading {
    /// That of an open point in the operator table.
    const char* id;
    std::vector<OperatorType> operators;
    bool (*applies)(const OperatorDesc&);
    /// Makes the change. Null where every element depends on the reading.
    void (*vary)(Variant&) = nullptr;
    /// The only output that it bears on; null for all.
    const char* output = nullptr;

    /// Null when the table has no such point.
    const char* text() const;
};

std::span<const Reading> allReadings();

} // namespace dmlref::ops
