#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace dmlref::fuzz {

/// Aborts, which makes libFuzzer keep the input.
inline void invariant(bool holds, const std::string& claim) {
    if (!holds) {
        std::fprintf(stderr, "broken invariant: %s\n", claim.c_str());
        std::abort();
    }
}

} // namespace dmlref::fuzz
