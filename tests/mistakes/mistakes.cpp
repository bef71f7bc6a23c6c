// `mistakes NAME wrong|right`: a program that checks nothing, and makes one mistake or does the same thing correctly.
// Without arguments it lists each name, and what the message about that mistake must hold.
#include "../d3d12/program.h"

#include <cstdio>
#include <cstring>

#ifndef _WIN32
#include <dmlref/porting.h>
#endif

namespace dmlref::test {
namespace {

constexpr auto unordered = D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;

class Script : public Program {
public:
    explicit Script(bool wrong) : Program(hostDevice(), DML_CREATE_DEVICE_FLAG_NONE), isWrong(wrong) {}

    void submit() {
        list->Close();
        execute();
    }

    void waitUnlessWrong() {
        if (!isWrong) {
            wait();
        }
    }

    static volatile float* map(const Buffer& buffer) {
        void* data = nullptr;
        buffer->Map(0, nullptr, &data);
        return static_cast<float*>(data);
    }

    Buffer makeReadback(uint64_t size) const { return com::createBuffer(device.Get(), D3D12_HEAP_TYPE_READBACK, size); }

    Buffer commit(const D3D12_HEAP_PROPERTIES& properties, D3D12_HEAP_FLAGS flags, uint64_t size = 16) const {
        const auto desc =
            com::bufferDesc(size, properties.Type == D3D12_HEAP_TYPE_UPLOAD ? D3D12_RESOURCE_FLAG_NONE : unordered);
        Buffer buffer;
        device->CreateCommittedResource(&properties, flags, &desc, D3D12_RESOURCE_STATE_COMMON, nullptr,
                                        IID_PPV_ARGS(&buffer));
        return buffer;
    }

    Buffer makeShared() const {
        return commit({D3D12_HEAP_TYPE_CUSTOM, D3D12_CPU_PAGE_PROPERTY_WRITE_BACK, D3D12_MEMORY_POOL_L0}, {});
    }

    Buffer makeUnzeroed(uint64_t size = 16) const {
        return commit({D3D12_HEAP_TYPE_DEFAULT}, D3D12_HEAP_FLAG_CREATE_NOT_ZEROED, size);
    }

    /// Dispatches the step from `a` to `b`, after `change` has had its table.
    void dispatchWith(FunctionRef<void(IDMLBindingTable*)> change) {
        const auto table = makeTable(step.Get());
        bind(table.Get(), a, b);
        change(table.Get());
        record(step.Get(), table.Get());
    }

    const bool isWrong;
    Buffer a = bufferWith({1, 2, 3, 4});
    Buffer b = makeBuffer(16);
    Buffer c = makeBuffer(16);
    Buffer upload = makeUpload({1, 2, 3, 4});
    Buffer readback = makeReadback(16);
};

void show(float value) {
    std::printf("%g\n", value);
}

struct Mistake {
    const char* name;
    const char* message;
    /// It waits for its work before it returns.
    void (*run)(Script&);
};

// clang-format off
const Mistake mistakes[] = {
    {"upload-freed", "[released-in-use]", [](Script& s) {
        s.list->CopyResource(s.b.Get(), s.upload.Get());
        s.submit();
        s.waitUnlessWrong();
        s.upload.Reset();
        s.wait();
    }},
    {"freed-after-waiting-for-one-of-two-readers", "[released-in-use]", [](Script& s) {
        Queue other(s.device);
        s.list->CopyResource(s.b.Get(), s.upload.Get());
        s.submit();
        other.list->CopyResource(s.c.Get(), s.upload.Get());
        other.finish();
        s.waitUnlessWrong();
        s.upload.Reset();
        s.wait();
    }},
    {"upload-overwritten", "[overwritten-in-use]", [](Script& s) {
        s.list->CopyResource(s.b.Get(), s.upload.Get());
        s.submit();
        s.waitUnlessWrong();
        Script::map(s.upload)[1] = 7;
        s.upload->Unmap(0, nullptr);
        s.wait();
    }},
    {"upload-ring-wraps-too-soon", "[overwritten-in-use]", [](Script& s) {
        volatile float* ring = Script::map(s.upload);
        for (int frame = 0; frame < 3; ++frame) {
            const uint64_t slot = frame % (s.isWrong ? 2 : 4);
            ring[slot] = static_cast<float>(10 + frame);
            s.list->CopyBufferRegion(s.b.Get(), 0, s.upload.Get(), 4 * slot, 4);
            s.submit();
            s.list->Reset(s.allocator.Get(), nullptr);
        }
        s.wait();
    }},
    {"upload-filled-after-the-gate-opens", "[overwritten-in-use]", [](Script& s) {
        const auto gate = s.makeFence();
        volatile float* data = Script::map(s.upload);
        s.queue->Wait(gate.Get(), 1);
        s.list->CopyResource(s.b.Get(), s.upload.Get());
        s.submit();
        data[0] = 5;
        gate->Signal(1);
        if (s.isWrong) {
            data[1] = 6;
        }
        s.wait();
    }},
    {"allocator-reset", "[allocator-reset]", [](Script& s) {
        s.dispatch(s.a, s.b);
        s.submit();
        s.waitUnlessWrong();
        s.allocator->Reset();
        s.wait();
    }},
    {"allocator-freed", "[released-in-use]", [](Script& s) {
        s.submit();
        s.waitUnlessWrong();
        s.allocator.Reset();
        s.wait();
    }},
    {"fence-read-once", "[allocator-reset]", [](Script& s) {
        s.submit();
        s.queue->Signal(s.fence.Get(), ++s.fenceValue);
        while (s.fence->GetCompletedValue() < s.fenceValue && !s.isWrong) {
        }
        s.allocator->Reset();
        s.wait();
    }},
    {"wrong-fence-value", "[allocator-reset]", [](Script& s) {
        const auto fresh = s.makeFence();
        s.submit();
        s.queue->Signal(fresh.Get(), 1);
        fresh->SetEventOnCompletion(s.isWrong ? 0 : 1, nullptr);
        s.allocator->Reset();
        s.wait();
    }},
    // The event comes a few milliseconds late, and a busy machine may hold this thread up for longer.
    {"event-not-awaited", "[allocator-reset]", [](Script& s) {
        const HANDLE event = CreateEvent(nullptr, FALSE, FALSE, nullptr);
        for (int attempt = 0; attempt < 20; ++attempt) {
            s.submit();
            s.queue->Signal(s.fence.Get(), ++s.fenceValue);
            s.fence->SetEventOnCompletion(s.fenceValue, event);
            if (s.isWrong) {
                s.allocator->Reset();
            }
            WaitForSingleObject(event, INFINITE);
            s.reset();
        }
        CloseHandle(event);
    }},
    {"readback-mapped-early", "[early-read]", [](Script& s) {
        s.list->CopyResource(s.readback.Get(), s.a.Get());
        s.submit();
        volatile float* data = Script::map(s.readback);
        s.waitUnlessWrong();
        show(data[2]);
        s.wait();
    }},
    {"readback-always-mapped", "[early-read]", [](Script& s) {
        const Buffer roomy = s.makeReadback(100000);
        volatile float* data = Script::map(roomy);
        s.list->CopyBufferRegion(roomy.Get(), 8000, s.a.Get(), 0, 16);
        s.submit();
        s.waitUnlessWrong();
        show(data[2002]);
        s.wait();
    }},
    {"readback-beside-an-earlier-result", "[early-read]", [](Script& s) {
        s.list->CopyBufferRegion(s.readback.Get(), 0, s.a.Get(), 8, 8);
        s.finish();
        s.list->CopyBufferRegion(s.readback.Get(), 8, s.a.Get(), 0, 8);
        s.submit();
        const D3D12_RANGE range = s.isWrong ? D3D12_RANGE{8, 16} : D3D12_RANGE{0, 16};
        float* data = nullptr;
        s.readback->Map(0, &range, reinterpret_cast<void**>(&data));
        show(data[range.Begin / 4]);
        s.readback->Unmap(0, nullptr);
        s.wait();
    }},
    {"shared-output-read-early", "[early-read]", [](Script& s) {
        const Buffer shared = s.makeShared();
        volatile float* data = Script::map(shared);
        s.dispatch(s.a, shared);
        s.submit();
        s.list->Reset(s.allocator.Get(), nullptr);
        s.dispatch(shared, shared);
        s.submit();
        s.waitUnlessWrong();
        show(data[0] - 4);
        s.wait();
    }},
    {"consumer-does-not-wait", "[queue-race]", [](Script& s) {
        Queue copier(s.device, D3D12_COMMAND_LIST_TYPE_COPY);
        copier.list->CopyResource(s.b.Get(), s.upload.Get());
        copier.list->Close();
        copier.execute();
        copier.queue->Signal(copier.fence.Get(), ++copier.fenceValue);
        if (!s.isWrong) {
            s.queue->Wait(copier.fence.Get(), copier.fenceValue);
        }
        s.dispatch(s.b, s.c);
        s.finish();
        copier.wait();
    }},
    {"producer-does-not-wait", "[queue-race]", [](Script& s) {
        s.dispatch(s.a, s.b);
        s.submit();
        s.waitUnlessWrong();
        Queue copier(s.device, D3D12_COMMAND_LIST_TYPE_COPY);
        copier.list->CopyResource(s.a.Get(), s.upload.Get());
        copier.finish();
        s.wait();
    }},
    {"queues-share-bytes", "[queue-race]", [](Script& s) {
        Queue other(s.device);
        s.list->CopyBufferRegion(s.b.Get(), 0, s.a.Get(), 0, 8);
        s.submit();
        other.list->CopyBufferRegion(s.b.Get(), s.isWrong ? 4 : 8, s.a.Get(), 0, 8);
        other.finish();
        s.wait();
    }},
    {"input-partly-written", "[unwritten-read]", [](Script& s) {
        const Buffer input = s.makeUnzeroed(64);
        s.list->CopyBufferRegion(input.Get(), 0, s.upload.Get(), 0, s.isWrong ? 12 : 16);
        s.finish();
        s.dispatch(input, s.b);
        s.finish();
    }},
    {"input-copied-from-nothing", "[unwritten-read]", [](Script& s) {
        const Buffer spare = s.makeUnzeroed(32);
        const Buffer copy = s.makeBuffer(32);
        s.dispatch(s.a, spare);
        s.finish();
        s.list->CopyResource(copy.Get(), spare.Get());
        s.finish();
        s.dispatch({copy, s.isWrong ? 16U : 0U}, s.b);
        s.finish();
    }},
    {"upload-never-filled", "[unwritten-read]", [](Script& s) {
        const Buffer staging = s.commit({D3D12_HEAP_TYPE_UPLOAD}, D3D12_HEAP_FLAG_CREATE_NOT_ZEROED);
        volatile float* data = Script::map(staging);
        if (!s.isWrong) {
            std::fill_n(data, 4, 0.0F);
        }
        s.list->CopyResource(s.b.Get(), staging.Get());
        s.finish();
        s.dispatch(s.b, s.c);
        s.finish();
    }},
    {"result-never-written", "[unwritten-read]", [](Script& s) {
        const Buffer result = s.makeUnzeroed();
        s.dispatch(s.a, s.isWrong ? s.b : result);
        s.finish();
        show(s.read(result)[0]);
    }},
    {"temporary-read", "[unwritten-read]", [](Script& s) {
        const Buffer scratch = s.makeBuffer(4096);
        s.dispatch(s.a, scratch);
        s.uavBarrier();
        s.dispatchWith([&](IDMLBindingTable* table) {
            if (s.isWrong) {
                Script::bindWhole(scratch.Get(), [&](const auto& binding) { table->BindTemporaryResource(&binding); });
            }
        });
        s.uavBarrier();
        s.dispatch(scratch, s.c);
        s.finish();
    }},
    {"alias-read", "[aliased-read]", [](Script& s) {
        const D3D12_HEAP_DESC heapDesc{65536, {D3D12_HEAP_TYPE_DEFAULT}};
        const auto desc = com::bufferDesc(16, unordered);
        ComPtr<ID3D12Heap> memory;
        s.device->CreateHeap(&heapDesc, IID_PPV_ARGS(&memory));
        Buffer placed[2];
        for (Buffer& each : placed) {
            s.device->CreatePlacedResource(memory.Get(), 0, &desc, D3D12_RESOURCE_STATE_COMMON, nullptr,
                                           IID_PPV_ARGS(&each));
        }
        s.dispatch(s.a, placed[0]);
        D3D12_RESOURCE_BARRIER barrier{D3D12_RESOURCE_BARRIER_TYPE_ALIASING};
        barrier.Aliasing = {placed[0].Get(), placed[1].Get()};
        s.list->ResourceBarrier(1, &barrier);
        s.dispatch(s.a, s.isWrong ? s.b : placed[1]);
        s.uavBarrier();
        s.dispatch(placed[1], s.c);
        s.finish();
    }},
    {"temporary-not-bound", "[unbound-resource]", [](Script& s) {
        s.dispatchWith([&](IDMLBindingTable* table) { s.isWrong ? table->BindTemporaryResource(nullptr) : void(); });
        s.finish();
        show(s.read(s.b)[0]);
    }},
    {"persistent-not-bound", "[unbound-resource]", [](Script& s) {
        s.dispatchWith([&](IDMLBindingTable* table) { s.isWrong ? table->BindPersistentResource(nullptr) : void(); });
        s.finish();
    }},
    {"persistent-not-initialized", "[unbound-resource]", [](Script& s) {
        if (s.isWrong) {
            s.persistents[s.step.Get()] = s.kept.emplace_back(s.makeBuffer(4096)).Get();
        }
        s.dispatch(s.a, s.b);
        s.finish();
    }},
    {"no-barrier", "(ELEMENT_WISE_IDENTITY), and may still be being written", [](Script& s) {
        s.dispatch(s.a, s.b);
        s.uavBarrier(s.isWrong ? s.a : s.b);
        s.dispatch(s.b, s.c);
        s.finish();
    }},
    {"no-transition", "[resource-state]", [](Script& s) {
        s.dispatch(s.a, s.b);
        if (!s.isWrong) {
            s.transition(s.b, D3D12_RESOURCE_STATE_UNORDERED_ACCESS, D3D12_RESOURCE_STATE_COPY_SOURCE);
        }
        s.list->CopyResource(s.c.Get(), s.b.Get());
        s.finish();
    }},
    {"descriptors-reused", "[descriptors-overwritten]", [](Script& s) {
        const auto table = s.makeTable(s.step.Get());
        Script::bind(table.Get(), s.a, s.b);
        s.record(s.step.Get(), table.Get());
        s.submit();
        s.waitUnlessWrong();
        Script::bind(table.Get(), s.a, s.c);
        s.wait();
    }},
    {"muted", "[descriptor-heap]", [](Script& s) {
        if (const auto debug = com::query<IDMLDebugDevice>(s.dml.Get()); debug && getenv("MUTE") != nullptr) {
            debug->SetMuteDebugOutput(TRUE);
        }
        const auto table = s.makeTable(s.step.Get());
        Script::bind(table.Get(), s.a, s.b);
        s.list->SetDescriptorHeaps(s.isWrong ? 0 : 1, s.heap.GetAddressOf());
        s.recorder->RecordDispatch(s.list.Get(), s.step.Get(), table.Get());
        s.finish();
    }},
    {"misaligned", "device removed: BindInputs", [](Script& s) {
        const Buffer wide = s.makeBuffer(32);
        s.dispatch({wide, s.isWrong ? 4U : 16U}, s.b);
        s.finish();
    }},
    {"open-list-executed", "Close it before executing it", [](Script& s) {
        s.isWrong ? s.execute() : s.finish();
    }},
};
// clang-format on

} // namespace
} // namespace dmlref::test

int main(int count, char** arguments) {
    using namespace dmlref::test;
    for (const Mistake& mistake : mistakes) {
        if (count != 3) {
            std::printf("%s\t%s\n", mistake.name, mistake.message);
        } else if (std::strcmp(mistake.name, arguments[1]) == 0) {
            Script script(std::strcmp(arguments[2], "wrong") == 0);
            mistake.run(script);
            std::puts("finished");
        }
    }
}
