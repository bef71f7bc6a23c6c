// The library's entry points.
#include "runtime/device.h"
#include "runtime/feature_level.h"
#include "runtime/raw_value.h"

namespace dmlref::runtime {
namespace {

HRESULT createDevice(const char* function, ID3D12Device* parent, std::uint32_t flags, std::uint32_t minimumLevel,
                     REFIID iid, void** result) noexcept {
    if (result != nullptr) {
        *result = nullptr;
    }
    try {
        require(flags <= DML_CREATE_DEVICE_FLAG_DEBUG, "flags", flags, "the only flag is DML_CREATE_DEVICE_FLAG_DEBUG");
        Options options = Options::fromEnvironment();
        options.debug.isOn |= flags == DML_CREATE_DEVICE_FLAG_DEBUG;
        if (minimumLevel > options.featureLevel) {
            throw com::Error(DXGI_ERROR_UNSUPPORTED,
                             fmt::format("minimumFeatureLevel is {}: {} {}", featureLevelName(minimumLevel),
                                         options.featureLevel == latestFeatureLevel
                                             ? "the highest level is"
                                             : "DMLREF_FEATURE_LEVEL caps devices at",
                                         featureLevelName(options.featureLevel)));
        }
        return handOut(static_cast<IDMLDevice1*>(com::make<Device>(parent, options).Get()), iid, result);
    } catch (...) {
        const com::Failure failure = com::currentFailure();
        com::report(function, failure.message);
        return failure.code;
    }
}

} // namespace
} // namespace dmlref::runtime

using namespace dmlref::runtime;

DMLREF_EXPORT HRESULT WINAPI DMLCreateDevice(ID3D12Device* d3d12Device, DML_CREATE_DEVICE_FLAGS flags, REFIID riid,
                                             void** object) {
    return createDevice("DMLCreateDevice", d3d12Device, rawValue(flags), DML_FEATURE_LEVEL_1_0, riid, object);
}

DMLREF_EXPORT HRESULT WINAPI DMLCreateDevice1(ID3D12Device* d3d12Device, DML_CREATE_DEVICE_FLAGS flags,
                                              DML_FEATURE_LEVEL minimumFeatureLevel, REFIID riid, void** object) {
    return createDevice("DMLCreateDevice1", d3d12Device, rawValue(flags), rawValue(minimumFeatureLevel), riid, object);
}

DMLREF_EXPORT void dmlrefSetMessageHandler(DmlrefMessageHandler handler, void* context) {
    dmlref::com::setHandler(handler, context);
}

/// Private: how dmlref's other libraries reach that handler.
DMLREF_EXPORT bool dmlrefOfferMessage(const char* where, const char* text) noexcept {
    return dmlref::com::offerToHandler(where, text);
}
