// The exports of libd3d12.
#include "com/object.h"
#include "d3d12/host/device.h"

using namespace dmlref;
using namespace dmlref::d3d12;

DMLREF_EXPORT HRESULT WINAPI D3D12CreateDevice(IUnknown*, D3D_FEATURE_LEVEL minimumLevel, REFIID iid, void** result) {
    return com::create("D3D12CreateDevice", iid, result, [&] {
        if (minimumLevel > host::highestFeatureLevel) {
            throw com::Error(DXGI_ERROR_UNSUPPORTED, "MinimumFeatureLevel is above 12_1, the host device's");
        }
        return host::createDevice();
    });
}
