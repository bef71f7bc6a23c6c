// A list that is cut at each DirectML dispatch. The program's own commands between two cuts go into a real list, a
// piece, which starts by setting the state that the list had.
#include "d3d12/bridge/list_state.h"
#include "d3d12/bridge/objects.h"

#include <cstring>

namespace dmlref::d3d12::bridge {
namespace {

using enum ListState::Group;
using interop::Use;
using List = ListState::List;

/// A copy of the caller's array, which may be null.
template <typename T>
class Saved {
public:
    Saved(const T* first, size_t count) : values_(first, first == nullptr ? nullptr : first + count) {}
    T* get() const { return values_.empty() ? nullptr : values_.data(); }

private:
    mutable std::vector<T> values_;
};

#define METHOD(Name) "ID3D12GraphicsCommandList::" #Name
/// The call `Name(arguments...)`, to be made on any list. It holds copies of the variables that it names.
#define CALL(Name, ...) [=](List& list) { list.Name(__VA_ARGS__); }

class CommandList final : public ListBase, public Recorder {
public:
    using Api = List;

    CommandList(const Parent& parent, ID3D12GraphicsCommandList* real, UINT nodeMask)
        : ListBase("command list", parent.wrapper), Recorder(real->GetType(), identity()), realDevice_(parent.real),
          nodeMask_(nodeMask), first_(real) {}

    /// `piece` is open on the allocator already.
    void start(ComPtr<ID3D12GraphicsCommandList> piece, ID3D12CommandAllocator* allocator, ID3D12PipelineState* state) {
        open();
        recording_->commands.emplace_back(Piece{piece});
        piece_ = std::move(piece);
        allocator_ = allocator;
        openScopes_ = 0;
        resetState(state);
    }

    std::shared_ptr<const Recording> recordingFor(D3D12_COMMAND_LIST_TYPE queueType) const {
        requireExecutable(queueType);
        return recording_;
    }

    D3D12_COMMAND_LIST_TYPE STDMETHODCALLTYPE GetType() noexcept override { return type_; }

    HRESULT STDMETHODCALLTYPE Close() noexcept override {
        if (!close()) {
            return E_FAIL;
        }
        closePiece();
        allocator_.Reset();
        return error_;
    }

    HRESULT STDMETHODCALLTYPE Reset(ID3D12CommandAllocator* allocator, ID3D12PipelineState* state) noexcept override {
        return com::guard("ID3D12GraphicsCommandList::Reset", [&] {
            requireClosed();
            com::dereference(allocator, "pAllocator");
            // Pieces that a queue has yet to submit must stay as they are.
            if (recording_->pendingSubmissions == 0 && SUCCEEDED(error_)) {
                for (const Command& command : std::exchange(recording_->commands, {})) {
                    if (const auto* piece = std::get_if<Piece>(&command)) {
                        spares_.push_back(piece->list);
                    }
                }
            }
            start(openPiece(allocator, state), allocator, state);
        });
    }

    // ---- Commands that the debug layer follows

    void STDMETHODCALLTYPE ResourceBarrier(UINT count, const D3D12_RESOURCE_BARRIER* barriers) noexcept override {
        toPiece(METHOD(ResourceBarrier), [&](List& list) {
            for (const D3D12_RESOURCE_BARRIER& barrier : arrayOf(barriers, count, "pBarriers")) {
                appendBarrier(barrier, bufferOf);
            }
            list.ResourceBarrier(count, barriers);
        });
    }

    void STDMETHODCALLTYPE CopyBufferRegion(ID3D12Resource* to, UINT64 toOffset, ID3D12Resource* from,
                                            UINT64 fromOffset, UINT64 size) noexcept override {
        toPiece(METHOD(CopyBufferRegion), [&](List& list) {
            noteCopy("CopyBufferRegion", to, from);
            list.CopyBufferRegion(to, toOffset, from, fromOffset, size);
        });
    }

    void STDMETHODCALLTYPE CopyResource(ID3D12Resource* to, ID3D12Resource* from) noexcept override {
        toPiece(METHOD(CopyResource), [&](List& list) {
            noteCopy("CopyResource", to, from);
            list.CopyResource(to, from);
        });
    }

    // ---- What cannot span a cut

    void STDMETHODCALLTYPE BeginQuery(ID3D12QueryHeap* heap, D3D12_QUERY_TYPE type, UINT index) noexcept override {
        ++openScopes_;
        toPiece(METHOD(BeginQuery), CALL(BeginQuery, heap, type, index));
    }

    void STDMETHODCALLTYPE EndQuery(ID3D12QueryHeap* heap, D3D12_QUERY_TYPE type, UINT index) noexcept override {
        openScopes_ -= type == D3D12_QUERY_TYPE_TIMESTAMP ? 0 : 1;
        toPiece(METHOD(EndQuery), CALL(EndQuery, heap, type, index));
    }

    DMLREF_METHOD(BeginRenderPass, 4) {
        ++openScopes_;
        toPiece(METHOD(BeginRenderPass), CALL(BeginRenderPass, DMLREF_ARGUMENTS(4)));
    }

    DMLREF_METHOD(EndRenderPass, 0) {
        --openScopes_;
        toPiece(METHOD(EndRenderPass), CALL(EndRenderPass));
    }

    void STDMETHODCALLTYPE SetPredication(ID3D12Resource* buffer, UINT64 offset,
                                          D3D12_PREDICATION_OP operation) noexcept override {
        isPredicated_ = buffer != nullptr;
        toPiece(METHOD(SetPredication), CALL(SetPredication, buffer, offset, operation));
    }

    // ---- State

    void STDMETHODCALLTYPE ClearState(ID3D12PipelineState* state) noexcept override {
        toPiece(METHOD(ClearState), [&](List& list) {
            resetState(state);
            list.ClearState(state);
        });
    }

    void STDMETHODCALLTYPE SetDescriptorHeaps(UINT count, ID3D12DescriptorHeap* const* heaps) noexcept override {
        command(METHOD(SetDescriptorHeaps), [&] {
            currentHeap_.reset();
            for (ID3D12DescriptorHeap* heap : arrayOf(heaps, count, "ppDescriptorHeaps")) {
                if (auto contents = contentsOf(&com::dereference(heap, "a descriptor heap"))) {
                    currentHeap_ = std::move(contents);
                }
            }
            const Saved saved(heaps, count);
            state_.depend(Heaps, {heaps, heaps + count});
            set({Heaps}, CALL(SetDescriptorHeaps, count, saved.get()));
        });
    }

    // clang-format off
    // A method that sets the state `key`. It runs `prepare`, and keeps the call with the remaining arguments.
#define STATE(Name, count, key, prepare, ...) \
    DMLREF_METHOD(Name, count) { command(METHOD(Name), [&] { prepare; set({DMLREF_UNWRAP key}, CALL(Name, __VA_ARGS__)); }); }
#define PLAIN_STATE(Name, count) STATE(Name, count, (Other, #Name), , DMLREF_ARGUMENTS(count))
#define ARRAY_STATE(Name, count, array, length, ...) \
    STATE(Name, count, (Other, #Name), const Saved saved(array, length), __VA_ARGS__)

    STATE(SetPipelineState, 1, (Pipeline), , argument0)
    STATE(SetPipelineState1, 1, (Pipeline), , argument0)
    DMLREF_GPU_ONLY_PLAIN_STATE(PLAIN_STATE)
    ARRAY_STATE(RSSetViewports, 2, argument1, argument0, argument0, saved.get())
    ARRAY_STATE(RSSetScissorRects, 2, argument1, argument0, argument0, saved.get())
    ARRAY_STATE(RSSetShadingRate, 2, argument1, D3D12_RS_SET_SHADING_RATE_COMBINER_COUNT, argument0, saved.get())
    ARRAY_STATE(OMSetBlendFactor, 1, argument0, 4, saved.get())
    ARRAY_STATE(IASetIndexBuffer, 1, argument0, 1, saved.get())
    ARRAY_STATE(SetSamplePositions, 3, argument2, size_t{argument0} * argument1, argument0, argument1, saved.get())

#define ROOT_ARGUMENT(Kind, Name, name) \
    STATE(Set##Kind##Root##Name, 2, (Kind##Root, name, argument0), , argument0, argument1)
#define ROOT_STATE(Kind) \
    STATE(Set##Kind##RootSignature, 1, (Kind##Signature), state_.depend(Kind##Signature, {argument0}), argument0) \
    ROOT_ARGUMENT(Kind, DescriptorTable, ListState::tableName) \
    ROOT_ARGUMENT(Kind, ConstantBufferView, "view") \
    ROOT_ARGUMENT(Kind, ShaderResourceView, "view") \
    ROOT_ARGUMENT(Kind, UnorderedAccessView, "view") \
    STATE(Set##Kind##Root32BitConstant, 3, (Kind##Root, "constant", argument0, argument2), , DMLREF_ARGUMENTS(3)) \
    DMLREF_METHOD(Set##Kind##Root32BitConstants, 4) { \
        for (UINT i = 0; i < argument1; ++i) { \
            Set##Kind##Root32BitConstant(argument0, wordAt(argument2, i), argument3 + i); \
        } \
    }
    ROOT_STATE(Compute)
    ROOT_STATE(Graphics)

#define SLOT_STATE(Name) \
    DMLREF_METHOD(Name, 3) { \
        command(METHOD(Name), [&] { \
            for (UINT i = 0; i < argument1; ++i) { \
                const Saved view(argument2 == nullptr ? nullptr : argument2 + i, 1); \
                set({Other, #Name, argument0 + i}, CALL(Name, argument0 + i, 1, view.get())); \
            } \
        }); \
    }
    SLOT_STATE(IASetVertexBuffers)
    SLOT_STATE(SOSetTargets)

    // ---- The rest

#define PASS_ON(Name, count) DMLREF_METHOD(Name, count) { toPiece(METHOD(Name), CALL(Name, DMLREF_ARGUMENTS(count))); }
    DMLREF_GPU_ONLY_COMMANDS(PASS_ON)
    PASS_ON(ClearUnorderedAccessViewUint, 6) PASS_ON(ClearUnorderedAccessViewFloat, 6) PASS_ON(DiscardResource, 2)
    PASS_ON(ResolveQueryData, 6) PASS_ON(SetMarker, 3) PASS_ON(BeginEvent, 3) PASS_ON(EndEvent, 0)

    void STDMETHODCALLTYPE OMSetRenderTargets(UINT count, const D3D12_CPU_DESCRIPTOR_HANDLE* targets, BOOL isRange,
                                              const D3D12_CPU_DESCRIPTOR_HANDLE* depth) noexcept override {
        command(METHOD(OMSetRenderTargets), [&] {
            const Saved savedTargets(targets, isRange ? std::min(count, 1u) : count);
            const Saved savedDepth(depth, 1);
            set({Other, "targets"}, CALL(OMSetRenderTargets, count, savedTargets.get(), isRange, savedDepth.get()));
        });
    }

private:
    // clang-format on

    static UINT wordAt(const void* words, size_t index) {
        UINT word = 0;
        std::memcpy(&word, static_cast<const std::byte*>(words) + index * sizeof word, sizeof word);
        return word;
    }

    bool offers(REFIID iid) const noexcept override {
        return wrapperOffers(first_.Get(), iid);
    }

    void prepareForDispatch() override {
        require(openScopes_ == 0 && !isPredicated_, "commandList", "inside a query, a render pass or predication",
                "over the bridge the list is cut at each dispatch, and those cannot span a cut");
        closePiece();
    }

    void closePiece() {
        if (piece_) {
            noteResult(com::guard("ID3D12GraphicsCommandList::Close",
                                  [&] { com::check(piece_->Close(), "the real list's Close"); }));
            piece_.Reset();
        }
    }

    ComPtr<ID3D12GraphicsCommandList> openPiece(ID3D12CommandAllocator* allocator, ID3D12PipelineState* state) {
        ComPtr<ID3D12GraphicsCommandList> piece;
        if (spares_.empty()) {
            com::check(
                realDevice_->CreateCommandList(nodeMask_, type_, allocator, state, IID_PPV_ARGS(piece.GetAddressOf())),
                "the real device's CreateCommandList");
        } else {
            piece = spares_.back();
            com::check(piece->Reset(allocator, state), "the real list's Reset");
            spares_.pop_back();
        }
        return piece;
    }

    /// A later version's method is reached only if `offers` has found that version on the real list.
    List& currentPiece() const {
        return static_cast<List&>(*piece_.Get());
    }

    /// After a cut, the next piece is opened only when there is something to put in it.
    void toPiece(const char* method, FunctionRef<void(List&)> body) noexcept {
        command(method, [&] {
            if (!piece_) {
                piece_ = openPiece(allocator_.Get(), nullptr);
                recording_->commands.emplace_back(Piece{piece_});
                state_.applyTo(currentPiece());
            }
            body(currentPiece());
        });
    }

    void set(const ListState::Key& key, ListState::Setter setter) {
        if (piece_) {
            setter(currentPiece());
        }
        state_.set(key, std::move(setter));
    }

    void resetState(ID3D12PipelineState* pipeline) {
        state_ = {};
        currentHeap_.reset();
        isPredicated_ = false;
        if (pipeline != nullptr) {
            state_.set({Pipeline}, CALL(SetPipelineState, pipeline));
        }
    }

    void noteCopy(const char* method, ID3D12Resource* to, ID3D12Resource* from) {
        recording_->commands.emplace_back(Transfer{
            method,
            {.buffer = bufferOf(&com::dereference(to, "destination")), .use = Use::Write, .role = "destination"},
            {.buffer = bufferOf(&com::dereference(from, "source")), .role = "source"}});
    }

    ID3D12Device* realDevice_;
    UINT nodeMask_;
    /// Kept to answer QueryInterface.
    ComPtr<ID3D12GraphicsCommandList> first_;
    /// Null between a cut and the next command.
    ComPtr<ID3D12GraphicsCommandList> piece_;
    std::vector<ComPtr<ID3D12GraphicsCommandList>> spares_;
    ComPtr<ID3D12CommandAllocator> allocator_;
    ListState state_;
    int openScopes_ = 0;
    bool isPredicated_ = false;
};

} // namespace

ComPtr<IUnknown> wrapCommandList(const Parent& parent, ID3D12GraphicsCommandList* real, UINT nodeMask,
                                 ID3D12CommandAllocator* allocator, ID3D12PipelineState* initialState) {
    const auto list = com::make<CommandList>(parent, real, nodeMask);
    if (allocator != nullptr) {
        list->start(real, allocator, initialState);
    }
    return unknownOf(list);
}

Recorder& recorderOf(ID3D12CommandList* list) {
    return ours<CommandList>(list, "commandList");
}

std::shared_ptr<const Recording> recordingOf(ID3D12CommandList* list, D3D12_COMMAND_LIST_TYPE queueType) {
    return ours<CommandList>(list, "a command list").recordingFor(queueType);
}

} // namespace dmlref::d3d12::bridge
