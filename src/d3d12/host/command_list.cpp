// Command allocators, command lists and timestamp queries. A list only records; queue.cpp runs it.
#include "d3d12/host/objects.h"

#include <cstring>

namespace dmlref::d3d12::host {
namespace {

using interop::Use;

/// Lists own their commands, so an allocator only enforces the rules that a real one has.
class CommandAllocator final : public Child<ID3D12CommandAllocator, ID3D12Pageable> {
public:
    struct State {
        std::atomic<bool> isRecording = false;
        std::atomic<uint64_t> resetCount = 0;
    };

    CommandAllocator(const Parent& parent, D3D12_COMMAND_LIST_TYPE listType)
        : Child("command allocator", parent.device), type(listType), layer_(parent.layer) {}

    HRESULT STDMETHODCALLTYPE Reset() noexcept override {
        return layer_->guard("ID3D12CommandAllocator::Reset", [&] {
            if (state->isRecording) {
                throw com::Error(E_FAIL, "a command list is recording into " + identity()->describe() + ": close it");
            }
            if (identity()->takeFlight()) {
                layer_->warn(com::Finding::AllocatorReset,
                             identity()->describe() + " was reset while in use: wait on a fence for the command lists "
                                                      "that were recorded into it, and reset it afterwards");
            }
            ++state->resetCount;
        });
    }

    const D3D12_COMMAND_LIST_TYPE type;
    const std::shared_ptr<State> state = std::make_shared<State>();

private:
    std::shared_ptr<debug::Layer> layer_;
};

class QueryHeap final : public Child<ID3D12QueryHeap, ID3D12Pageable> {
public:
    QueryHeap(const Parent& parent, UINT count)
        : Child("query heap", parent.device), timestamps_(std::make_shared<std::vector<uint64_t>>(count)) {}

    std::shared_ptr<uint64_t> timestamps(D3D12_QUERY_TYPE type, uint64_t first, uint64_t count) const {
        require(type == D3D12_QUERY_TYPE_TIMESTAMP, "Type", static_cast<int>(type), "it must be TIMESTAMP");
        require(first + count <= timestamps_->size(), "the last query", first + count - 1, "the heap has only {}",
                timestamps_->size());
        return {timestamps_, timestamps_->data() + first};
    }

private:
    std::shared_ptr<std::vector<uint64_t>> timestamps_;
};

class CommandList final : public ListBase, public Recorder {
public:
    CommandList(const Parent& parent, D3D12_COMMAND_LIST_TYPE type)
        : ListBase("command list", parent.device), Recorder(type, identity()), layer_(parent.layer) {}

    ~CommandList() override {
        if (isOpen_) {
            allocator_->isRecording = false;
        }
    }

    void openOn(ID3D12CommandAllocator* allocator) {
        const auto& chosen = ours<CommandAllocator>(allocator, "the allocator");
        require(chosen.type == type_, "the allocator's type", describe(chosen.type), "it must be the list's, {}",
                describe(type_));
        if (chosen.state->isRecording) {
            refuse(chosen.identity()->describe(), "in use by an open command list", "close that list first");
        }
        open();
        recording_->allocator = chosen.identity();
        allocator_ = chosen.state;
        allocator_->isRecording = true;
        allocatorResetCount_ = allocator_->resetCount;
    }

    std::shared_ptr<const Recording> recordingFor(D3D12_COMMAND_LIST_TYPE queueType) const {
        requireExecutable(queueType);
        if (allocator_ && allocator_->resetCount != allocatorResetCount_) {
            refuse(identity()->describe(), "void", "its allocator was reset after it was recorded");
        }
        return recording_;
    }

    D3D12_COMMAND_LIST_TYPE STDMETHODCALLTYPE GetType() noexcept override { return type_; }

    HRESULT STDMETHODCALLTYPE Close() noexcept override {
        if (!close()) {
            return E_FAIL;
        }
        allocator_->isRecording = false;
        return error_;
    }

    HRESULT STDMETHODCALLTYPE Reset(ID3D12CommandAllocator* allocator, ID3D12PipelineState* state) noexcept override {
        return layer_->guard("ID3D12GraphicsCommandList::Reset", [&] {
            requireClosed();
            requireNoPipeline(state);
            openOn(allocator);
        });
    }

    void STDMETHODCALLTYPE ClearState(ID3D12PipelineState* state) noexcept override {
        command("ID3D12GraphicsCommandList::ClearState", [&] {
            requireNoPipeline(state);
            currentHeap_.reset();
        });
    }

    void STDMETHODCALLTYPE SetDescriptorHeaps(UINT count, ID3D12DescriptorHeap* const* heaps) noexcept override {
        command("ID3D12GraphicsCommandList::SetDescriptorHeaps", [&] {
            requireNotCopyList();
            currentHeap_.reset();
            for (ID3D12DescriptorHeap* heap : arrayOf(heaps, count, "ppDescriptorHeaps")) {
                auto contents = contentsOf(heap);
                if (!(contents->desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE)) {
                    refuse(contents->identity->describe(), "not shader-visible", "only such heaps can be set");
                }
                if (contents->desc.Type == D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV) {
                    require(!currentHeap_, "ppDescriptorHeaps", "two CBV_SRV_UAV heaps", "only one can be set");
                    currentHeap_ = std::move(contents);
                }
            }
        });
    }

    void STDMETHODCALLTYPE ResourceBarrier(UINT count, const D3D12_RESOURCE_BARRIER* barriers) noexcept override {
        command("ID3D12GraphicsCommandList::ResourceBarrier", [&] {
            for (const D3D12_RESOURCE_BARRIER& barrier : arrayOf(barriers, count, "pBarriers")) {
                appendBarrier(barrier, [](ID3D12Resource* resource) { return bufferOf(resource, "pResource"); });
            }
        });
    }

    void STDMETHODCALLTYPE CopyBufferRegion(ID3D12Resource* destination, UINT64 destinationOffset,
                                            ID3D12Resource* source, UINT64 sourceOffset,
                                            UINT64 size) noexcept override {
        command("ID3D12GraphicsCommandList::CopyBufferRegion", [&] {
            appendCopy("CopyBufferRegion", rangeOf(destination, destinationOffset, size, "destination", Use::Write),
                       rangeOf(source, sourceOffset, size, "source", Use::Read));
        });
    }

    void STDMETHODCALLTYPE CopyResource(ID3D12Resource* destination, ID3D12Resource* source) noexcept override {
        command("ID3D12GraphicsCommandList::CopyResource", [&] {
            const uint64_t size = bufferOf(destination, "destination")->size;
            const uint64_t sourceSize = bufferOf(source, "source")->size;
            require(sourceSize == size, "the source's size", sourceSize, "it must be the destination's, {}", size);
            appendCopy("CopyResource", rangeOf(destination, 0, size, "destination", Use::Write),
                       rangeOf(source, 0, size, "source", Use::Read));
        });
    }

    void STDMETHODCALLTYPE ClearUnorderedAccessViewUint(D3D12_GPU_DESCRIPTOR_HANDLE, D3D12_CPU_DESCRIPTOR_HANDLE view,
                                                        ID3D12Resource* resource, const UINT values[4], UINT count,
                                                        const D3D12_RECT* rectangles) noexcept override {
        clear("ID3D12GraphicsCommandList::ClearUnorderedAccessViewUint", view, resource, values, count, rectangles);
    }

    void STDMETHODCALLTYPE ClearUnorderedAccessViewFloat(D3D12_GPU_DESCRIPTOR_HANDLE, D3D12_CPU_DESCRIPTOR_HANDLE view,
                                                         ID3D12Resource* resource, const FLOAT values[4], UINT count,
                                                         const D3D12_RECT* rectangles) noexcept override {
        clear("ID3D12GraphicsCommandList::ClearUnorderedAccessViewFloat", view, resource, values, count, rectangles);
    }

    void STDMETHODCALLTYPE EndQuery(ID3D12QueryHeap* heap, D3D12_QUERY_TYPE type, UINT index) noexcept override {
        command("ID3D12GraphicsCommandList::EndQuery", [&] {
            const auto slot = ours<QueryHeap>(heap, "pQueryHeap").timestamps(type, index, 1);
            append({"EndQuery", {}, {}, [slot](std::byte*, const std::byte*) { *slot = timestamp(); }});
        });
    }

    void STDMETHODCALLTYPE ResolveQueryData(ID3D12QueryHeap* heap, D3D12_QUERY_TYPE type, UINT first, UINT count,
                                            ID3D12Resource* destination, UINT64 offset) noexcept override {
        command("ID3D12GraphicsCommandList::ResolveQueryData", [&] {
            const auto slots = ours<QueryHeap>(heap, "pQueryHeap").timestamps(type, first, count);
            require(offset % sizeof(uint64_t) == 0, "the offset", offset, "it must be a multiple of 8");
            const uint64_t size = count * sizeof(uint64_t);
            const auto run = [slots, size](std::byte* to, const std::byte*) { std::memcpy(to, slots.get(), size); };
            append({"ResolveQueryData", rangeOf(destination, offset, size, "destination", Use::Write), {}, run});
        });
    }

    using Api = ID3D12GraphicsCommandList6;

    // A hint that the contents may be dropped, and notes for a profiler: doing nothing is a full implementation.
    DMLREF_METHOD(DiscardResource, 2) {}
    DMLREF_METHOD(SetMarker, 3) {}
    DMLREF_METHOD(BeginEvent, 3) {}
    DMLREF_METHOD(EndEvent, 0) {}

    // clang-format off
#define REFUSE(Name, count) DMLREF_METHOD(Name, count) { refuseCommand("ID3D12GraphicsCommandList::" #Name); }
#define REFUSE_ROOT_STATE(Pipeline) \
    REFUSE(Set##Pipeline##RootSignature, 1) REFUSE(Set##Pipeline##RootDescriptorTable, 2) \
    REFUSE(Set##Pipeline##Root32BitConstant, 3) REFUSE(Set##Pipeline##Root32BitConstants, 4) \
    REFUSE(Set##Pipeline##RootConstantBufferView, 2) REFUSE(Set##Pipeline##RootShaderResourceView, 2) \
    REFUSE(Set##Pipeline##RootUnorderedAccessView, 2)

    DMLREF_GPU_ONLY_COMMANDS(REFUSE) DMLREF_GPU_ONLY_PLAIN_STATE(REFUSE)
    REFUSE_ROOT_STATE(Compute) REFUSE_ROOT_STATE(Graphics)
    REFUSE(SetPipelineState, 1) REFUSE(SetPipelineState1, 1) REFUSE(BeginQuery, 3) REFUSE(SetPredication, 3)
    REFUSE(BeginRenderPass, 4) REFUSE(EndRenderPass, 0) REFUSE(RSSetViewports, 2) REFUSE(RSSetScissorRects, 2)
    REFUSE(RSSetShadingRate, 2) REFUSE(OMSetBlendFactor, 1) REFUSE(OMSetRenderTargets, 4) REFUSE(SOSetTargets, 3)
    REFUSE(IASetIndexBuffer, 1) REFUSE(IASetVertexBuffers, 3) REFUSE(SetSamplePositions, 3)
#undef REFUSE_ROOT_STATE
#undef REFUSE

private:
        // clang-format on

        void refuseCommand(const char* method) noexcept {
        command(method, [] { refuseGpuOnly(); });
    }

    static void requireNoPipeline(ID3D12PipelineState* state) {
        if (state != nullptr) {
            refuseGpuOnly("a pipeline state");
        }
    }

    void requireNotCopyList() const {
        require(type_ != D3D12_COMMAND_LIST_TYPE_COPY, "the list's type", "COPY", "it must be DIRECT or COMPUTE");
    }

    void append(Transfer transfer) {
        recording_->commands.emplace_back(std::move(transfer));
    }

    void appendCopy(const char* method, interop::Range to, interop::Range from) {
        const uint64_t size = to.size;
        if (to.buffer == from.buffer && to.offset < from.offset + size && from.offset < to.offset + size) {
            refuse("the destination offset", to.offset, "the {} bytes must not overlap their source at {} in {}", size,
                   from.offset, to.buffer->identity->describe());
        }
        // Placed resources may overlap even so.
        const auto run = [size](std::byte* target, const std::byte* source) { std::memmove(target, source, size); };
        append({method, std::move(to), std::move(from), run});
    }

    template <typename Value>
    void clear(const char* method, D3D12_CPU_DESCRIPTOR_HANDLE view, ID3D12Resource* resource, const Value* values,
               UINT count, const D3D12_RECT* rectangles) noexcept {
        command(method, [&] {
            requireNotCopyList();
            com::dereference(values, "Values");
            for (Transfer& each : clearsOf(view, resource, values, arrayOf(rectangles, count, "pRects"))) {
                append(std::move(each));
            }
        });
    }

    std::shared_ptr<debug::Layer> layer_;
    std::shared_ptr<CommandAllocator::State> allocator_;
    uint64_t allocatorResetCount_ = 0;
};

} // namespace

void validateListType(D3D12_COMMAND_LIST_TYPE type) {
    if (type != D3D12_COMMAND_LIST_TYPE_DIRECT && type != D3D12_COMMAND_LIST_TYPE_COMPUTE &&
        type != D3D12_COMMAND_LIST_TYPE_COPY) {
        refuseGpuOnly("the command list type " + describe(type));
    }
}

ComPtr<IUnknown> createCommandAllocator(const Parent& parent, D3D12_COMMAND_LIST_TYPE type) {
    validateListType(type);
    return unknownOf(com::make<CommandAllocator>(parent, type));
}

ComPtr<IUnknown> createCommandList(const Parent& parent, D3D12_COMMAND_LIST_TYPE type,
                                   ID3D12CommandAllocator* allocator) {
    validateListType(type);
    const auto list = com::make<CommandList>(parent, type);
    if (allocator != nullptr) {
        list->openOn(allocator);
    }
    return unknownOf(list);
}

ComPtr<IUnknown> createQueryHeap(const Parent& parent, const D3D12_QUERY_HEAP_DESC& desc) {
    if (desc.Type != D3D12_QUERY_HEAP_TYPE_TIMESTAMP && desc.Type != D3D12_QUERY_HEAP_TYPE_COPY_QUEUE_TIMESTAMP) {
        refuseGpuOnly("a query other than a timestamp");
    }
    require(desc.Count > 0, "Count", desc.Count, "a heap has at least one query");
    return unknownOf(com::make<QueryHeap>(parent, desc.Count));
}

Recorder& recorderOf(ID3D12CommandList* list) {
    return ours<CommandList>(list, "commandList");
}

std::shared_ptr<const Recording> recordingOf(ID3D12CommandList* list, D3D12_COMMAND_LIST_TYPE queueType) {
    return ours<CommandList>(list, "a command list").recordingFor(queueType);
}

} // namespace dmlref::d3d12::host
