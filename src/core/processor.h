// What standard C++ cannot say about the processor.
#pragma once

#include <cstdint>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define DMLREF_X86_64
#include <xmmintrin.h>
#endif

namespace dmlref {

enum class Need { Soon, Later, ToWrite };

/// Asks for a cache line, which need not be memory of ours.
template <Need need>
inline void prefetchLine([[maybe_unused]] std::uintptr_t address) {
#ifdef __GNUC__
    __builtin_prefetch(reinterpret_cast<const void*>(address), need == Need::ToWrite, need == Need::Later ? 2 : 3);
#elif defined(DMLREF_X86_64)
    _mm_prefetch(reinterpret_cast<const char*>(address), need == Need::Later ? _MM_HINT_T1 : _MM_HINT_T0);
#endif
}

} // namespace dmlref
