// A compute shader, assembled here: Wine 8's HLSL compiler has no buffers, and its Direct3D 12 on lavapipe has no
// descriptor tables, without which a texture cannot be bound.
#pragma once

#include <windows.h>

#include <cstdint>
#include <cstring>
#include <vector>

namespace dmlref::test {

using Words = std::vector<uint32_t>;

/// The container's checksum: MD5's rounds over all that follows it, with a last block of Direct3D's own.
inline void sign(Words& container) {
    constexpr size_t blockWords = 16;
    Words message(container.begin() + 5, container.end());
    const auto bits = static_cast<uint32_t>(message.size() * 32);
    const size_t rest = message.size() % blockWords;
    const bool fits = rest < blockWords - 2;
    message.push_back(0x80);
    message.resize((message.size() + blockWords - 1) / blockWords * blockWords + (fits ? 0 : blockWords));
    message.insert(message.end() - blockWords, bits);
    message.pop_back();
    message.back() = bits >> 2 | 1;

    struct {
        uint32_t count[2], state[4], rest[20];
    } md5;
    const auto call = [&](const char* name, auto... arguments) {
        void* address = reinterpret_cast<void*>(GetProcAddress(LoadLibraryW(L"advapi32.dll"), name));
        reinterpret_cast<void (*)(void*, decltype(arguments)...)>(address)(&md5, arguments...);
    };
    call("MD5Init");
    call("MD5Update", message.data(), static_cast<unsigned>(message.size() * 4));
    std::memcpy(&container[1], md5.state, sizeof md5.state);
}

/// For the first four floats of the raw buffer u0: value = value * b1.x * b0.x + b0.y.
inline Words scaleAndBiasShader() {
    // clang-format off
    Words code = {
        0x00050050, 0,                                            // cs_5_0, and the length
        0x0100086a,                                               // dcl_globalFlags refactoringAllowed
        0x04000059, 0x00208e46, 0, 1,                             // dcl_constantbuffer cb0[1]
        0x04000059, 0x00208e46, 1, 1,                             // dcl_constantbuffer cb1[1]
        0x0300009d, 0x0011e000, 0,                                // dcl_uav_raw u0
        0x02000068, 1,                                            // dcl_temps 1
        0x0400009b, 1, 1, 1,                                      // dcl_thread_group 1, 1, 1
        0x070000a5, 0x001000f2, 0, 0x00004001, 0, 0x0011ee46, 0,  // ld_raw r0, l(0), u0
        0x08000038, 0x001000f2, 0, 0x00100e46, 0,                 // mul r0, r0,
                    0x00208006, 1, 0,                             //     cb1[0].x
        0x0b000032, 0x001000f2, 0, 0x00100e46, 0,                 // mad r0, r0,
                    0x00208006, 0, 0, 0x00208556, 0, 0,           //     cb0[0].x, cb0[0].y
        0x070000a6, 0x0011e0f2, 0, 0x00004001, 0, 0x00100e46, 0,  // store_raw u0, l(0), r0
        0x0100003e,                                               // ret
    };
    code[1] = static_cast<uint32_t>(code.size());
    const uint32_t codeBytes = 4 * code[1];
    Words container = {
        0x43425844, 0, 0, 0, 0, 1, 84 + codeBytes,  // "DXBC", the checksum, the version, the size
        3, 44, 60, 76,                              // where the three chunks start
        0x4e475349, 8, 0, 8,                        // "ISGN": no inputs
        0x4e47534f, 8, 0, 8,                        // "OSGN": no outputs
        0x58454853, codeBytes,                      // "SHEX"
    };
    // clang-format on
    container.insert(container.end(), code.begin(), code.end());
    sign(container);
    return container;
}

} // namespace dmlref::test
