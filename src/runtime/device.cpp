#include "runtime/device.h"

#include "api/desc_conversion.h"
#include "runtime/binding_table.h"
#include "runtime/capture.h"
#include "runtime/feature_level.h"
#include "runtime/known_limits.h"
#include "runtime/raw_value.h"

namespace dmlref::runtime {
namespace {

std::uint32_t checkedFlags(const DML_EXECUTION_FLAGS& flags) {
    const std::uint32_t bits = rawValue(flags);
    require(bits < 8, "flags", bits, "it must combine the DML_EXECUTION_FLAGS 1, 2 and 4");
    return bits;
}

/// One of the two structs of CheckFeatureSupport.
template <typename T, typename Pointer>
T& featureStruct(Pointer data, UINT size, const std::string& field) {
    require(size == sizeof(T), field + "Size", size, "for this feature it must be {}", sizeof(T));
    return com::dereference(static_cast<T*>(data), field);
}

DML_FEATURE_LEVEL highestSupported(const DML_FEATURE_QUERY_FEATURE_LEVELS& query, std::uint32_t cap) {
    require(query.RequestedFeatureLevelCount != 0, "RequestedFeatureLevelCount", 0, "it must be at least 1");
    std::uint32_t highest = 0;
    for (const DML_FEATURE_LEVEL& level :
         std::span(&com::dereference(query.RequestedFeatureLevels, "RequestedFeatureLevels"),
                   query.RequestedFeatureLevelCount)) {
        highest = rawValue(level) <= cap ? std::max(highest, rawValue(level)) : highest;
    }
    if (highest == 0) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED,
                         "every requested level is above this device's, which is " + featureLevelName(cap));
    }
    return static_cast<DML_FEATURE_LEVEL>(highest);
}

} // namespace

HRESULT handOut(IUnknown* object, REFIID iid, void** result) {
    if (result != nullptr && FAILED(object->QueryInterface(iid, result))) {
        throw com::Error(E_NOINTERFACE,
                         fmt::format("riid is {}: the object has no such interface", com::describe(iid)));
    }
    return result == nullptr ? S_FALSE : S_OK;
}

Device::Device(ID3D12Device* parent, const Options& options)
    : Object("DirectML device"), parent_(parent), host_(parent), context_(std::make_shared<Context>(options)) {
    if (context_->isDebug()) {
        host_.enableDebugLayer();
    }
}

bool Device::offers(REFIID iid) const noexcept {
    if (iid == __uuidof(IDMLDebugDevice)) {
        return context_->isDebug();
    }
    return !(iid == __uuidof(IDMLDevice1)) || context_->featureLevel() >= DML_FEATURE_LEVEL_2_1;
}

HRESULT Device::guard(const char* method, FunctionRef<HRESULT()> body) noexcept {
    try {
        if (const HRESULT reason = GetDeviceRemovedReason(); FAILED(reason)) {
            throw com::Error(DXGI_ERROR_DEVICE_REMOVED,
                             "the device was removed earlier, with " + com::describe(reason));
        }
        return body();
    } catch (...) {
        const com::Failure failure = com::currentFailure();
        context_->report(method, failure.message);
        return failure.code;
    }
}

HRESULT Device::create(const char* method, REFIID iid, void** result, FunctionRef<ComPtr<IDMLObject>()> make) noexcept {
    if (result != nullptr) {
        *result = nullptr;
    }
    return guard(method, [&] { return handOut(make().Get(), iid, result); });
}

HRESULT Device::CheckFeatureSupport(DML_FEATURE feature, UINT querySize, const void* query, UINT answerSize,
                                    void* answer) noexcept {
    return guard("CheckFeatureSupport", [&] {
        if (rawValue(feature) == DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT) {
            const auto& asked =
                featureStruct<const DML_FEATURE_QUERY_TENSOR_DATA_TYPE_SUPPORT>(query, querySize, "featureQueryData");
            const auto type = static_cast<DataType>(rawValue(asked.DataType));
            featureStruct<DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT>(answer, answerSize, "featureSupportData")
                .IsSupported =
                bitsOf(type) != 0 && !isExtension(type) && featureLevelOf(type) <= context_->featureLevel();
        } else {
            require(rawValue(feature) == DML_FEATURE_FEATURE_LEVELS, "feature", rawValue(feature),
                    "it must be a DML_FEATURE, 0 or 1");
            const auto& asked =
                featureStruct<const DML_FEATURE_QUERY_FEATURE_LEVELS>(query, querySize, "featureQueryData");
            featureStruct<DML_FEATURE_DATA_FEATURE_LEVELS>(answer, answerSize, "featureSupportData")
                .MaxSupportedFeatureLevel = highestSupported(asked, context_->featureLevel());
        }
        return S_OK;
    });
}

HRESULT Device::CreateOperator(const DML_OPERATOR_DESC* desc, REFIID iid, void** result) noexcept {
    return create("CreateOperator", iid, result, [&] {
        const OperatorDesc copy = copyDesc(desc);
        SharedOperator op;
        try {
            // A rule may compare floats, which must not depend on the caller's denormal mode.
            context_->executor().run([&] { op = std::make_shared<ops::Operator>(copy, extensions_); });
        } catch (const InvalidArgument& refusal) {
            if (Capture* capture = context_->capture()) {
                capture->addRefusal(copy, refusal.what());
            }
            throw;
        }
        requireFeatureLevel(context_->featureLevel(), op->desc());
        if (const std::string limit = context_->isDebug() ? findLimitPassed(op->desc()) : ""; !limit.empty()) {
            context_->warn(com::Finding::SizeLimit, limit);
        }
        return com::make<Operator>(*this, std::move(op));
    });
}

HRESULT Device::CompileOperator(IDMLOperator* op, DML_EXECUTION_FLAGS flags, REFIID iid, void** result) noexcept {
    return create("CompileOperator", iid, result,
                  [&] { return compile(CheckedGraph::of(own<Operator>(*this, op, "op").op), checkedFlags(flags)); });
}

HRESULT Device::CompileGraph(const DML_GRAPH_DESC* desc, DML_EXECUTION_FLAGS flags, REFIID iid,
                             void** result) noexcept {
    return create("CompileGraph", iid, result, [&] {
        CheckedGraph graph =
            CheckedGraph::from(com::dereference(desc, "desc"), [&](IDMLOperator* op, const std::string& field) {
                return own<Operator>(*this, op, field).op;
            });
        for (Index node = 0; node < std::ssize(graph.operators); ++node) {
            if (graph.operators[node] == nullptr) {
                requireFeatureLevel(context_->featureLevel(), DML_FEATURE_LEVEL_6_2,
                                    graph.graph.labelOf(node) + ", a constant,");
            }
        }
        return compile(std::move(graph), checkedFlags(flags));
    });
}

ComPtr<IDMLObject> Device::compile(CheckedGraph graph, std::uint32_t flags) {
    ComPtr<IDMLObject> compiled;
    // The size of a packed input depends on the device's settings.
    context_->executor().run([&] { compiled = com::make<CompiledOperator>(*this, std::move(graph), flags); });
    return compiled;
}

HRESULT Device::CreateOperatorInitializer(UINT count, IDMLCompiledOperator* const* operators, REFIID iid,
                                          void** result) noexcept {
    return create("CreateOperatorInitializer", iid, result,
                  [&] { return com::make<Initializer>(*this, count, operators); });
}

HRESULT Device::CreateCommandRecorder(REFIID iid, void** result) noexcept {
    return create("CreateCommandRecorder", iid, result, [&] { return com::make<CommandRecorder>(*this); });
}

HRESULT Device::CreateBindingTable(const DML_BINDING_TABLE_DESC* desc, REFIID iid, void** result) noexcept {
    return create("CreateBindingTable", iid, result, [&] { return com::make<BindingTable>(*this, desc); });
}

/// Host memory is always resident, so there is nothing else for Evict and MakeResident to do.
HRESULT Device::checkPageables(const char* method, UINT count, IDMLPageable* const* objects) noexcept {
    return guard(method, [&] {
        require(objects != nullptr || count == 0, "ppObjects", "null", "count is {}", count);
        for (UINT index = 0; index < count; ++index) {
            workOf(*this, objects[index], fmt::format("ppObjects[{}]", index));
        }
        return S_OK;
    });
}

HRESULT Device::Evict(UINT count, IDMLPageable* const* objects) noexcept {
    return checkPageables("Evict", count, objects);
}

HRESULT Device::MakeResident(UINT count, IDMLPageable* const* objects) noexcept {
    return checkPageables("MakeResident", count, objects);
}

HRESULT Device::GetDeviceRemovedReason() noexcept {
    if (const HRESULT reason = parent_->GetDeviceRemovedReason(); FAILED(reason)) {
        context_->followParent(reason);
    }
    return context_->removedReason();
}

HRESULT Device::GetParentDevice(REFIID iid, void** result) noexcept {
    return parent_->QueryInterface(iid, result);
}

void Device::SetMuteDebugOutput(BOOL mute) noexcept {
    context_->mute(mute != FALSE);
}

} // namespace dmlref::runtime
