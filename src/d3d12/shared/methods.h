// The many methods that the host device refuses and the bridge passes on, each by its name and number of parameters.
// The compiler takes the types from the class's `Api` interface, and `override` checks the number.
#pragma once

#include "com/platform.h"

#include <tuple>

namespace dmlref::d3d12 {

template <typename Method>
struct Signature;

template <typename R, typename Class, typename... Args>
struct Signature<R (Class::*)(Args...)> {
    using Result = R;
    using Parameters = std::tuple<Args...>;
};

template <auto method>
using ResultOf = typename Signature<decltype(method)>::Result;
template <auto method, size_t index>
using ParameterOf = std::tuple_element_t<index, typename Signature<decltype(method)>::Parameters>;

} // namespace dmlref::d3d12

// clang-format off
#define DMLREF_EACH_0(F, Name)
#define DMLREF_EACH_1(F, Name) F(Name, 0)
#define DMLREF_EACH_2(F, Name) DMLREF_EACH_1(F, Name), F(Name, 1)
#define DMLREF_EACH_3(F, Name) DMLREF_EACH_2(F, Name), F(Name, 2)
#define DMLREF_EACH_4(F, Name) DMLREF_EACH_3(F, Name), F(Name, 3)
#define DMLREF_EACH_5(F, Name) DMLREF_EACH_4(F, Name), F(Name, 4)
#define DMLREF_EACH_6(F, Name) DMLREF_EACH_5(F, Name), F(Name, 5)
#define DMLREF_EACH_7(F, Name) DMLREF_EACH_6(F, Name), F(Name, 6)
#define DMLREF_EACH_8(F, Name) DMLREF_EACH_7(F, Name), F(Name, 7)
#define DMLREF_EACH_9(F, Name) DMLREF_EACH_8(F, Name), F(Name, 8)
#define DMLREF_EACH_10(F, Name) DMLREF_EACH_9(F, Name), F(Name, 9)
#define DMLREF_PARAMETER(Name, index) [[maybe_unused]] ParameterOf<&Api::Name, index> argument##index
#define DMLREF_ARGUMENT(Name, index) argument##index

/// DMLREF_UNWRAP (a, b) is a, b.
#define DMLREF_UNWRAP(...) __VA_ARGS__

/// The head of an override, and its arguments.
#define DMLREF_METHOD(Name, count) \
    ResultOf<&Api::Name> STDMETHODCALLTYPE Name(DMLREF_EACH_##count(DMLREF_PARAMETER, Name)) noexcept override
#define DMLREF_ARGUMENTS(count) DMLREF_EACH_##count(DMLREF_ARGUMENT, )

/// Of ID3D12Device9: textures, shaders, sharing between processes, ray tracing and the like.
#define DMLREF_GPU_ONLY_DEVICE_METHODS(X) \
    X(CreateGraphicsPipelineState, 3) X(CreateComputePipelineState, 3) X(CreatePipelineState, 3) \
    X(CreatePipelineLibrary, 4) X(CreateRootSignature, 5) X(CreateCommandSignature, 4) \
    X(CreateRenderTargetView, 3) X(CreateDepthStencilView, 3) X(CreateSampler, 2) \
    X(CreateSamplerFeedbackUnorderedAccessView, 3) \
    X(CreateReservedResource, 5) X(CreateReservedResource1, 6) X(GetResourceTiling, 7) \
    X(CreateSharedHandle, 5) X(OpenSharedHandle, 3) X(OpenSharedHandleByName, 3) \
    X(OpenExistingHeapFromAddress, 3) X(OpenExistingHeapFromFileMapping, 3) \
    X(CreateProtectedResourceSession, 3) X(CreateProtectedResourceSession1, 3) X(CreateLifetimeTracker, 3) \
    X(EnumerateMetaCommandParameters, 5) X(CreateMetaCommand, 6) X(CreateStateObject, 3) X(AddToStateObject, 4) \
    X(GetRaytracingAccelerationStructurePrebuildInfo, 2) X(CheckDriverMatchingIdentifier, 2) \
    X(CreateShaderCacheSession, 3)

/// Of ID3D12GraphicsCommandList6: those that do something, as opposed to setting state for later ones.
#define DMLREF_GPU_ONLY_COMMANDS(X) \
    X(DrawInstanced, 4) X(DrawIndexedInstanced, 5) X(Dispatch, 3) X(DispatchMesh, 3) X(DispatchRays, 1) \
    X(ExecuteIndirect, 6) X(ExecuteBundle, 1) X(CopyTextureRegion, 6) X(CopyTiles, 6) \
    X(ResolveSubresource, 5) X(ResolveSubresourceRegion, 9) X(ClearDepthStencilView, 6) X(ClearRenderTargetView, 4) \
    X(AtomicCopyBufferUINT, 7) X(AtomicCopyBufferUINT64, 7) X(WriteBufferImmediate, 3) \
    X(InitializeMetaCommand, 3) X(ExecuteMetaCommand, 3) X(BuildRaytracingAccelerationStructure, 3) \
    X(EmitRaytracingAccelerationStructurePostbuildInfo, 3) X(CopyRaytracingAccelerationStructure, 3)

/// State that is one value, passed without pointers to the caller's memory.
#define DMLREF_GPU_ONLY_PLAIN_STATE(X) \
    X(IASetPrimitiveTopology, 1) X(OMSetStencilRef, 1) X(OMSetDepthBounds, 2) X(SetViewInstanceMask, 1) \
    X(SetProtectedResourceSession, 1) X(RSSetShadingRateImage, 1)

/// Of ID3D12CommandQueue.
#define DMLREF_GPU_ONLY_QUEUE_METHODS(X) X(UpdateTileMappings, 10) X(CopyTileMappings, 6)
// clang-format on
