#include "backends/backend.h"

#include "backends/devices.h"
#include "backends/directml_backend.h"
#include "backends/runner_backend.h"
#include "core/console.h"
#include "core/settings.h"
#include "format/names.h"

#include <cstdlib>

namespace dmlref::conformance {
namespace {

/// Hides a variable of the environment while it lives.
class HiddenVariable {
public:
    explicit HiddenVariable(const char* name) : name_(name), value_(environmentVariable(name)) { set(""); }
    HiddenVariable(const HiddenVariable&) = delete;
    HiddenVariable& operator=(const HiddenVariable&) = delete;
    ~HiddenVariable() { set(value_); }

private:
    void set(const std::string& value) const {
#ifdef _WIN32
        _wputenv_s(toWide(name_).c_str(), toWide(value).c_str());
#else
        value.empty() ? unsetenv(name_) : setenv(name_, value.c_str(), 1);
#endif
    }

    const char* name_;
    std::string value_;
};

} // namespace

Scalar poisonAt(DataType type, Index offset) {
    constexpr std::uint64_t pattern = static_cast<std::uint64_t>(poison) * 0x0101010101010101;
    return {type, pattern >> (offset % 2 * bitsOf(type) % 8) & (UINT64_MAX >> (64 - bitsOf(type)))};
}

bool isRefusal(std::string_view error) {
    return error == "E_INVALIDARG" || error == "E_NOTIMPL" || error == "DXGI_ERROR_UNSUPPORTED";
}

Options BackendOptions::options() {
    return {
        {"--backend", &backend, "reference, directml (with --library), or the command that starts a runner", "NAME"},
        {"--library", &library, "For directml: the DirectML library to load", "PATH"},
        {"--adapter", &adapter, "For directml: warp, or a part of an adapter's name (default: the first)", "NAME"},
        {"--debug-layer", &debugLayer, "Turn on DirectML's and Direct3D's debug layers, and show what they say"},
        {"--timeout", &timeoutSeconds, "For a runner: the time that one case may take", "SECONDS"},
    };
}

std::vector<std::string> BackendOptions::arguments() const {
    const BackendOptions defaults;
    std::vector<std::string> words;
    const auto add = [&](const char* flag, const auto& value, const auto& defaultValue) {
        if (value != defaultValue) {
            words.insert(words.end(), {flag, fmt::format("{}", value)});
        }
    };
    add("--backend", backend, defaults.backend);
    add("--library", library, defaults.library);
    add("--adapter", adapter, defaults.adapter);
    add("--timeout", timeoutSeconds, defaults.timeoutSeconds);
    if (debugLayer) {
        words.emplace_back("--debug-layer");
    }
    return words;
}

bool BackendOptions::isRunner() const {
    const std::string kind = format::upperCase(backend);
    require(kind == "DIRECTML" || (library.empty() && adapter.empty()), "--backend", backend,
            "--library and --adapter need --backend directml");
    return kind != "DIRECTML" && kind != "REFERENCE";
}

std::unique_ptr<Backend> BackendOptions::open(Index maxCaseBytes) const {
    if (!isRunner()) {
        return openDirectMl(maxCaseBytes);
    }
    require(timeoutSeconds > 0, "--timeout", timeoutSeconds, "it must be above 0");
    return makeRunnerBackend(backend, timeoutSeconds);
}

std::unique_ptr<DirectMlBackend> BackendOptions::openDirectMl(Index maxCaseBytes) const {
    if (format::upperCase(backend) == "DIRECTML") {
        return DirectMlBackend::make([*this] { return conformance::openDirectMl(library, adapter, debugLayer); }, false,
                                     maxCaseBytes, "directml");
    }
    const bool isFloat64 = settingsFromEnvironment().precision == Precision::Reference;
    return DirectMlBackend::make([*this] { return openReference(debugLayer); }, isFloat64, maxCaseBytes);
}

std::unique_ptr<Backend> openStrictReference(Index maxCaseBytes) {
    const auto open = [] {
        const HiddenVariable hidden[] = {HiddenVariable("DMLREF_PRECISION"), HiddenVariable("DMLREF_ADAPTER"),
                                         HiddenVariable("DMLREF_CAPTURE"), HiddenVariable("DMLREF_FEATURE_LEVEL"),
                                         HiddenVariable("DMLREF_DEBUG")};
        return openReference(false);
    };
    return DirectMlBackend::make(open, true, maxCaseBytes);
}

void requireInputs(const format::Case& testCase) {
    for (const Slot& slot : testCase.inputSlots()) {
        if (slot.tensor != nullptr && !testCase.inputs.contains(slot.name)) {
            throw format::FormatError(fmt::format("inputs.{} is missing", slot.name));
        }
    }
}

const format::Buffer* initialValues(const format::Case& testCase, const std::string& output) {
    const auto shared = testCase.inPlace.find(output);
    const auto found = testCase.inputs.find(shared == testCase.inPlace.end() ? output : shared->second);
    return found == testCase.inputs.end() ? nullptr : &found->second;
}

} // namespace dmlref::conformance
