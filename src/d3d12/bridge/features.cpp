#include "d3d12/bridge/features.h"

#include <cstring>

namespace dmlref::d3d12::bridge {
namespace {

/// A field of four bytes in the answer to a query. Numbers, since most are newer than the oldest supported headers.
struct Field {
    UINT feature;
    UINT index;
};

/// Each needs an interface past ID3D12Device9 or ID3D12GraphicsCommandList6.
constexpr Field unwrappedFields[] = {
    {41, 1}, // OPTIONS12: EnhancedBarriersSupported
    {41, 2}, // OPTIONS12: RelaxedFormatCastingSupported
    {43, 0}, // OPTIONS14: AdvancedTextureOpsSupported, whose integer samplers need CreateSampler2
    {43, 2}, // OPTIONS14: IndependentFrontAndBackStencilRefMaskSupported
    {44, 1}, // OPTIONS15: DynamicIndexBufferStripCutSupported
    {45, 0}, // OPTIONS16: DynamicDepthBiasSupported
    {46, 0}, // OPTIONS17: NonNormalizedCoordinateSamplersSupported
    {53, 0}, // OPTIONS21: WorkGraphsTier
};

/// OPTIONS21. What later ones need is not known here, so they fail as on a runtime that does not know them.
constexpr UINT lastKnownFeature = 53;

} // namespace

HRESULT checkWrappedFeature(const D3D12_FEATURE& feature, void* data, UINT size, FunctionRef<HRESULT()> askRealDevice) {
    UINT number = 0;
    std::memcpy(&number, &feature, sizeof number);
    const HRESULT code = number <= lastKnownFeature ? askRealDevice() : E_INVALIDARG;
    for (const Field& field : unwrappedFields) {
        if (SUCCEEDED(code) && field.feature == number && (field.index + 1) * sizeof(UINT) <= size) {
            static_cast<UINT*>(data)[field.index] = 0;
        }
    }
    return code;
}

} // namespace dmlref::d3d12::bridge
