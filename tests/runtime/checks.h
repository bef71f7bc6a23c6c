#pragma once

#include "session/graph_builder.h"

#include <doctest/doctest.h>

namespace dmlref::test {

/// Takes the messages, which must hold all these parts.
inline void checkMessage(std::initializer_list<std::string_view> parts) {
    const std::string messages = takeMessages();
    for (const std::string_view part : parts) {
        CHECK_MESSAGE(messages.find(part) != std::string::npos, "no \"", std::string(part), "\" in: ", messages);
    }
}

inline void checkSilence() {
    CHECK(takeMessages() == "");
}

/// The device must have been removed for misuse, with such a message.
inline void checkRemoved(Session& session, std::initializer_list<std::string_view> parts) {
    CHECK(session.dml->GetDeviceRemovedReason() == E_INVALIDARG);
    checkMessage(parts);
}

inline ULONG referencesTo(IUnknown* object) {
    object->AddRef();
    return object->Release();
}

} // namespace dmlref::test
