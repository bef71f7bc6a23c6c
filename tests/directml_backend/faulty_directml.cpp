// A DirectML library with known faults, made of dmlref's:
// - ELEMENT_WISE_ADD subtracts;
// - ELEMENT_WISE_BIT_NOT writes only the first row of its 2 x 2 output;
// - ELEMENT_WISE_ABS removes the Direct3D 12 device, and ELEMENT_WISE_CEIL the DirectML one;
// - it refuses ELEMENT_WISE_FLOOR, and like Microsoft's says why only to Direct3D's debug layer;
// - it warns that layer of ELEMENT_WISE_EXP, which it computes;
// - it claims feature level 4.0, and no UINT64.
#include "com/object.h"
#include "d3d12/shared/methods.h"

#include <DirectML.h>

using namespace dmlref;
using namespace dmlref::d3d12;

namespace {

class FaultyDevice final : public com::Object<IDMLDevice, IDMLObject> {
public:
    using Api = IDMLDevice;

    explicit FaultyDevice(ComPtr<IDMLDevice> sound) : Object("faulty device"), sound_(std::move(sound)) {}

    HRESULT STDMETHODCALLTYPE CreateOperator(const DML_OPERATOR_DESC* desc, REFIID iid,
                                             void** result) noexcept override {
        DML_OPERATOR_DESC changed = *desc;
        if (desc->Type == DML_OPERATOR_ELEMENT_WISE_ADD) {
            changed.Type = DML_OPERATOR_ELEMENT_WISE_SUBTRACT;
        }
        const UINT rowSizes[] = {1, 2};
        const DML_BUFFER_TENSOR_DESC rowBuffer{
            DML_TENSOR_DATA_TYPE_UINT8, DML_TENSOR_FLAG_NONE, 2, rowSizes, nullptr, 4, 0};
        const DML_TENSOR_DESC row{DML_TENSOR_TYPE_BUFFER, &rowBuffer};
        const DML_ELEMENT_WISE_BIT_NOT_OPERATOR_DESC firstRow{&row, &row};
        if (desc->Type == DML_OPERATOR_ELEMENT_WISE_BIT_NOT) {
            changed.Desc = &firstRow;
        }
        lastType_ = desc->Type;
        if (desc->Type == DML_OPERATOR_ELEMENT_WISE_FLOOR) {
            tellDebugLayer(D3D12_MESSAGE_SEVERITY_INFO, "chatter");
            tellDebugLayer(D3D12_MESSAGE_SEVERITY_ERROR, "no floors today");
            tellDebugLayer(D3D12_MESSAGE_SEVERITY_ERROR, "nor tomorrow");
            return E_INVALIDARG;
        }
        if (desc->Type == DML_OPERATOR_ELEMENT_WISE_EXP) {
            tellDebugLayer(D3D12_MESSAGE_SEVERITY_WARNING, "this may be slow");
        }
        return sound_->CreateOperator(&changed, iid, result);
    }

    /// The removals come while the dispatch is being recorded, when the caller has the most to clean up.
    HRESULT STDMETHODCALLTYPE CreateBindingTable(const DML_BINDING_TABLE_DESC* desc, REFIID iid,
                                                 void** result) noexcept override {
        const HRESULT code = sound_->CreateBindingTable(desc, iid, result);
        if (SUCCEEDED(code) && lastType_ == DML_OPERATOR_ELEMENT_WISE_CEIL) {
            static_cast<IDMLBindingTable*>(*result)->BindInputs(1000, nullptr);
        } else if (lastType_ == DML_OPERATOR_ELEMENT_WISE_ABS) {
            removeParentDevice();
        }
        return code;
    }

    HRESULT STDMETHODCALLTYPE CheckFeatureSupport(DML_FEATURE feature, UINT querySize, const void* query, UINT size,
                                                  void* answer) noexcept override {
        const HRESULT code = sound_->CheckFeatureSupport(feature, querySize, query, size, answer);
        if (feature == DML_FEATURE_FEATURE_LEVELS) {
            auto& level = static_cast<DML_FEATURE_DATA_FEATURE_LEVELS*>(answer)->MaxSupportedFeatureLevel;
            return level > DML_FEATURE_LEVEL_4_0 ? DXGI_ERROR_UNSUPPORTED : code;
        }
        if (static_cast<const DML_FEATURE_QUERY_TENSOR_DATA_TYPE_SUPPORT*>(query)->DataType ==
            DML_TENSOR_DATA_TYPE_UINT64) {
            static_cast<DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT*>(answer)->IsSupported = FALSE;
        }
        return code;
    }

    // clang-format off
#define PASS_ON(Name, count) DMLREF_METHOD(Name, count) { return sound_->Name(DMLREF_ARGUMENTS(count)); }
    PASS_ON(CompileOperator, 4) PASS_ON(CreateOperatorInitializer, 4) PASS_ON(CreateCommandRecorder, 2)
    PASS_ON(Evict, 2) PASS_ON(MakeResident, 2) PASS_ON(GetDeviceRemovedReason, 0) PASS_ON(GetParentDevice, 2)

private:
        // clang-format on

        /// Wine's device has no RemoveDevice; executing a null list does it everywhere.
        void removeParentDevice() const {
        ComPtr<ID3D12Device> parent;
        ComPtr<ID3D12CommandQueue> queue;
        const D3D12_COMMAND_QUEUE_DESC desc{};
        if (SUCCEEDED(sound_->GetParentDevice(IID_PPV_ARGS(&parent))) &&
            SUCCEEDED(parent->CreateCommandQueue(&desc, IID_PPV_ARGS(&queue)))) {
            queue->ExecuteCommandLists(1, nullptr);
        }
    }

    void tellDebugLayer(D3D12_MESSAGE_SEVERITY severity, const char* text) const {
        if (ComPtr<ID3D12InfoQueue> queue; SUCCEEDED(sound_->GetParentDevice(IID_PPV_ARGS(&queue)))) {
            queue->AddApplicationMessage(severity, text);
        }
    }

    ComPtr<IDMLDevice> sound_;
    DML_OPERATOR_TYPE lastType_ = DML_OPERATOR_INVALID;
};

} // namespace

DMLREF_EXPORT HRESULT DMLCreateDevice(ID3D12Device* parent, DML_CREATE_DEVICE_FLAGS, REFIID iid, void** result) {
    return com::create("DMLCreateDevice", iid, result, [&] {
        ComPtr<IDMLDevice> sound;
        com::check(DMLCreateDevice1(parent, DML_CREATE_DEVICE_FLAG_NONE, DML_FEATURE_LEVEL_1_0, IID_PPV_ARGS(&sound)),
                   "DMLCreateDevice1");
        return com::make<FaultyDevice>(sound);
    });
}
