#pragma once

#include <stdexcept>
#include <string>

namespace dmlref::format {

/// A file cannot be read or written, or breaks a rule of its format. what() names the place, the value and the rule.
class FormatError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Returns `body()`, and puts "<place>: " before the message of a FormatError from it.
template <typename Body>
auto within(const std::string& place, const Body& body) {
    try {
        return body();
    } catch (const FormatError& error) {
        throw FormatError(place + ": " + error.what());
    }
}

} // namespace dmlref::format
