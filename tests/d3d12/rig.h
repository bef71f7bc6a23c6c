#pragma once

#include "program.h"

#include <doctest/doctest.h>

#include <cstdio>

namespace dmlref::test {

/// Takes over stderr while it lives. Whatever is printed and not expected fails the test.
class Messages {
public:
    Messages();
    ~Messages();
    /// Checks that what was printed since the last call holds each of the parts.
    void expect(std::initializer_list<const char*> parts);
    void expectNothing() { CHECK(take() == ""); }

private:
    std::string take();

    std::string path_;
    std::FILE* file_;
    int original_;
    size_t taken_ = 0;
};

/// Runs the rest of the test once on the host device, and once over the bridge.
ComPtr<ID3D12Device> eachDevice();

/// A program under the debug layer.
struct Rig : Messages, Program {
    Rig() : Rig(eachDevice()) {}
    explicit Rig(ComPtr<ID3D12Device> device) : Program(std::move(device), DML_CREATE_DEVICE_FLAG_DEBUG) {}
};

} // namespace dmlref::test
