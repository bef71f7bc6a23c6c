// CheckFeatureSupport. The device poses as a plain feature level 12_1 one with unified memory and no optional feature.
#include "d3d12/host/objects.h"

#include <cstring>

namespace dmlref::d3d12::host {
namespace {

template <typename Data>
Data& dataAs(void* data, UINT size) {
    require(size == sizeof(Data), "FeatureSupportDataSize", size, "for this feature it must be {}", sizeof(Data));
    return com::dereference(static_cast<Data*>(data), "pFeatureSupportData");
}

/// For a struct of outputs alone, in which zero means unsupported.
template <typename Data>
Data& cleared(void* data, UINT size) {
    return dataAs<Data>(data, size) = {};
}

template <typename Architecture>
void describeArchitecture(Architecture& architecture) {
    require(architecture.NodeIndex == 0, "NodeIndex", architecture.NodeIndex, "the device has one node");
    architecture = {.UMA = TRUE, .CacheCoherentUMA = TRUE};
}

void chooseFeatureLevel(D3D12_FEATURE_DATA_FEATURE_LEVELS& levels) {
    levels.MaxSupportedFeatureLevel = {};
    for (const auto level : arrayOf(levels.pFeatureLevelsRequested, levels.NumFeatureLevels, "the requested levels")) {
        if (level <= highestFeatureLevel) {
            levels.MaxSupportedFeatureLevel = std::max(levels.MaxSupportedFeatureLevel, level);
        }
    }
    if (levels.MaxSupportedFeatureLevel == 0) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "no requested feature level is 12_1 or lower");
    }
}

} // namespace

bool checkFeatureSupport(D3D12_FEATURE feature, void* data, UINT size) {
    constexpr UINT addressBits = 47;
    switch (feature) {
    case D3D12_FEATURE_D3D12_OPTIONS: {
        auto& options = cleared<D3D12_FEATURE_DATA_D3D12_OPTIONS>(data, size);
        options.DoublePrecisionFloatShaderOps = TRUE;
        options.ResourceBindingTier = D3D12_RESOURCE_BINDING_TIER_3;
        options.MaxGPUVirtualAddressBitsPerResource = addressBits;
        options.ResourceHeapTier = D3D12_RESOURCE_HEAP_TIER_2;
        break;
    }
    // Clients ask about shader types to learn which types DirectML computes in.
    case D3D12_FEATURE_D3D12_OPTIONS1:
        cleared<D3D12_FEATURE_DATA_D3D12_OPTIONS1>(data, size).Int64ShaderOps = TRUE;
        break;
    case D3D12_FEATURE_D3D12_OPTIONS4:
        cleared<D3D12_FEATURE_DATA_D3D12_OPTIONS4>(data, size).Native16BitShaderOpsSupported = TRUE;
        break;
    case D3D12_FEATURE_ARCHITECTURE:
        describeArchitecture(dataAs<D3D12_FEATURE_DATA_ARCHITECTURE>(data, size));
        break;
    case D3D12_FEATURE_ARCHITECTURE1:
        describeArchitecture(dataAs<D3D12_FEATURE_DATA_ARCHITECTURE1>(data, size));
        break;
    case D3D12_FEATURE_FEATURE_LEVELS:
        chooseFeatureLevel(dataAs<D3D12_FEATURE_DATA_FEATURE_LEVELS>(data, size));
        break;
    case D3D12_FEATURE_GPU_VIRTUAL_ADDRESS_SUPPORT:
        dataAs<D3D12_FEATURE_DATA_GPU_VIRTUAL_ADDRESS_SUPPORT>(data, size) = {addressBits, addressBits};
        break;
    // These two have no value for "none", so they give the lowest.
    case D3D12_FEATURE_SHADER_MODEL:
        dataAs<D3D12_FEATURE_DATA_SHADER_MODEL>(data, size) = {D3D_SHADER_MODEL_5_1};
        break;
    case D3D12_FEATURE_ROOT_SIGNATURE:
        dataAs<D3D12_FEATURE_DATA_ROOT_SIGNATURE>(data, size) = {D3D_ROOT_SIGNATURE_VERSION_1_0};
        break;
#define NOTHING_OF(NAME)                                                                                               \
    case D3D12_FEATURE_##NAME:                                                                                         \
        cleared<D3D12_FEATURE_DATA_##NAME>(data, size);                                                                \
        break
        NOTHING_OF(D3D12_OPTIONS2);
        NOTHING_OF(D3D12_OPTIONS3);
        NOTHING_OF(D3D12_OPTIONS5);
        NOTHING_OF(D3D12_OPTIONS6);
        NOTHING_OF(D3D12_OPTIONS7);
        NOTHING_OF(SHADER_CACHE);
        NOTHING_OF(EXISTING_HEAPS);
        NOTHING_OF(CROSS_NODE);
#undef NOTHING_OF
    default:
        return false;
    }
    return true;
}

} // namespace dmlref::d3d12::host
