// How failures reach the caller: as an HRESULT, with the reason in a message.
#pragma once

#include "com/messages.h"
#include "com/platform.h"
#include "core/error.h"

#include <string>
#include <type_traits>

namespace dmlref::com {

/// A failure whose code is not E_INVALIDARG.
class Error : public std::runtime_error {
public:
    Error(HRESULT code, const std::string& message) : std::runtime_error(message), code_(code) {}
    HRESULT code() const { return code_; }

private:
    HRESULT code_;
};

struct Failure {
    HRESULT code = S_OK;
    /// Valid until the catch block ends.
    const char* message = "";
};

/// Inside a catch block: InvalidArgument is E_INVALIDARG, std::bad_alloc and std::length_error are E_OUTOFMEMORY,
/// Error has its own code and the rest are E_FAIL.
Failure currentFailure() noexcept;

/// As in "E_INVALIDARG", or "0x80070002" for a code without a name here.
std::string describe(HRESULT code);

/// In the form of the registry, without braces.
std::string describe(REFIID iid);

/// Throws Error, "<call> returned <code>", if the code is a failure.
void check(HRESULT code, std::string_view call);

/// Throws InvalidArgument for a null pointer.
template <typename T>
T& dereference(T* pointer, std::string_view field) {
    require(pointer != nullptr, field, "null", "it is required");
    return *pointer;
}

/// Runs the body of an API method, which returns an HRESULT or nothing. What it throws is reported and returned.
template <typename Body>
HRESULT guard(const char* method, const Body& body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return S_OK;
        } else {
            return body();
        }
    } catch (...) {
        const Failure failure = currentFailure();
        report(method, failure.message);
        return failure.code;
    }
}

/// The body of a Create method: `make` returns a ComPtr to the new object. With a null `result` the arguments are
/// only validated, and S_FALSE is returned.
template <typename Make>
HRESULT create(const char* method, REFIID iid, void** result, const Make& make) noexcept {
    if (result != nullptr) {
        *result = nullptr;
    }
    return guard(method, [&] {
        const auto object = make();
        if (result == nullptr) {
            return S_FALSE;
        }
        if (FAILED(object->QueryInterface(iid, result))) {
            throw Error(E_NOINTERFACE, "the object does not have the interface " + describe(iid));
        }
        return S_OK;
    });
}

} // namespace dmlref::com
