#include "rig.h"

#include <filesystem>
#include <fstream>

#include <unistd.h>

namespace dmlref::test {

Messages::Messages()
    : path_((std::filesystem::temp_directory_path() / fmt::format("dmlref-stderr-{}", getpid())).string()),
      file_(std::fopen(path_.c_str(), "wb")), original_(dup(2)) {
    REQUIRE(file_ != nullptr);
    dup2(fileno(file_), 2);
}

Messages::~Messages() {
    expectNothing();
    dup2(original_, 2);
    close(original_);
    std::fclose(file_);
    std::remove(path_.c_str());
}

std::string Messages::take() {
    std::ifstream file(path_, std::ios::binary);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    return text.substr(std::exchange(taken_, text.size()));
}

void Messages::expect(std::initializer_list<const char*> parts) {
    const std::string text = take();
    for (const std::string part : parts) {
        CHECK_MESSAGE(text.find(part) != std::string::npos, "no <", part, "> in: ", text);
    }
}

ComPtr<ID3D12Device> eachDevice() {
    ComPtr<ID3D12Device> device;
    SUBCASE("on the host device") {
        device = hostDevice();
    }
    SUBCASE("over the bridge") {
        device = bridgeDevice();
    }
    return device;
}

} // namespace dmlref::test
