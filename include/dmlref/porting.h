// What a DirectML program that was written for Windows needs to build on Linux: the IIDs, DXGI's adapters, events, and
// the few macros of Win32 and WIL that Microsoft's samples use. Link with dmlref::porting, or pkg-config's
// dmlref-porting; then <windows.h>, <dxgi1_6.h>, <wil/result.h> and their like lead here. See docs/running-programs.md.
#ifndef DMLREF_PORTING_H
#define DMLREF_PORTING_H

#ifdef _WIN32
#error "This header is for Linux"
#endif

#include <wsl/winadapter.h>
#include <wsl/wrladapter.h>

#include <directx/d3d12.h>
#include <directx/dxcore.h>

#include <dxguids/dxguids.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <stdexcept>
#include <string>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

// ---- DirectML's IIDs, which Microsoft's DirectML.h gives only to MSVC. Either header may come before or after this.

#define DMLREF_INTERFACE(Name, ...)                                                                                    \
    struct Name;                                                                                                       \
    __CRT_UUID_DECL(Name, __VA_ARGS__)

#ifndef DMLREF_NO_UUIDS
#define DMLREF_NO_UUIDS
DMLREF_INTERFACE(IDMLObject, 0xc8263aac, 0x9e0c, 0x4a2d, 0x9b, 0x8e, 0x00, 0x75, 0x21, 0xa3, 0x31, 0x7c)
DMLREF_INTERFACE(IDMLDevice, 0x6dbd6437, 0x96fd, 0x423f, 0xa9, 0x8c, 0xae, 0x5e, 0x7c, 0x2a, 0x57, 0x3f)
DMLREF_INTERFACE(IDMLDevice1, 0xa0884f9a, 0xd2be, 0x4355, 0xaa, 0x5d, 0x59, 0x01, 0x28, 0x1a, 0xd1, 0xd2)
DMLREF_INTERFACE(IDMLDeviceChild, 0x27e83142, 0x8165, 0x49e3, 0x97, 0x4e, 0x2f, 0xd6, 0x6e, 0x4c, 0xb6, 0x9d)
DMLREF_INTERFACE(IDMLPageable, 0xb1ab0825, 0x4542, 0x4a4b, 0x86, 0x17, 0x6d, 0xde, 0x6e, 0x8f, 0x62, 0x01)
DMLREF_INTERFACE(IDMLOperator, 0x26caae7a, 0x3081, 0x4633, 0x95, 0x81, 0x22, 0x6f, 0xbe, 0x57, 0x69, 0x5d)
DMLREF_INTERFACE(IDMLDispatchable, 0xdcb821a8, 0x1039, 0x441e, 0x9f, 0x1c, 0xb1, 0x75, 0x9c, 0x2f, 0x3c, 0xec)
DMLREF_INTERFACE(IDMLCompiledOperator, 0x6b15e56a, 0xbf5c, 0x4902, 0x92, 0xd8, 0xda, 0x3a, 0x65, 0x0a, 0xfe, 0xa4)
DMLREF_INTERFACE(IDMLOperatorInitializer, 0x427c1113, 0x435c, 0x469c, 0x86, 0x76, 0x4d, 0x5d, 0xd0, 0x72, 0xf8, 0x13)
DMLREF_INTERFACE(IDMLBindingTable, 0x29c687dc, 0xde74, 0x4e3b, 0xab, 0x00, 0x11, 0x68, 0xf2, 0xfc, 0x3c, 0xfc)
DMLREF_INTERFACE(IDMLCommandRecorder, 0xe6857a76, 0x2e3e, 0x4fdd, 0xbf, 0xf4, 0x5d, 0x2b, 0xa1, 0x0f, 0xb4, 0x53)
DMLREF_INTERFACE(IDMLDebugDevice, 0x7d6f3ac9, 0x394a, 0x4ac3, 0x92, 0xa7, 0x39, 0x0c, 0xc5, 0x7a, 0x82, 0x17)
#endif

// ---- DXGI, as far as it lists adapters. libdxgi.so has it; these are not Windows' virtual tables.

enum DXGI_ADAPTER_FLAG { DXGI_ADAPTER_FLAG_NONE, DXGI_ADAPTER_FLAG_REMOTE, DXGI_ADAPTER_FLAG_SOFTWARE };
enum DXGI_ADAPTER_FLAG3 { DXGI_ADAPTER_FLAG3_NONE, DXGI_ADAPTER_FLAG3_REMOTE, DXGI_ADAPTER_FLAG3_SOFTWARE };
enum DXGI_MEMORY_SEGMENT_GROUP { DXGI_MEMORY_SEGMENT_GROUP_LOCAL, DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL };
enum DXGI_GPU_PREFERENCE {
    DXGI_GPU_PREFERENCE_UNSPECIFIED,
    DXGI_GPU_PREFERENCE_MINIMUM_POWER,
    DXGI_GPU_PREFERENCE_HIGH_PERFORMANCE
};
#define DXGI_CREATE_FACTORY_DEBUG 1

struct DXGI_ADAPTER_DESC {
    WCHAR Description[128];
    UINT VendorId;
    UINT DeviceId;
    UINT SubSysId;
    UINT Revision;
    SIZE_T DedicatedVideoMemory;
    SIZE_T DedicatedSystemMemory;
    SIZE_T SharedSystemMemory;
    LUID AdapterLuid;
};
struct DXGI_ADAPTER_DESC1 : DXGI_ADAPTER_DESC {
    UINT Flags;
};
struct DXGI_ADAPTER_DESC2 : DXGI_ADAPTER_DESC1 {};
struct DXGI_ADAPTER_DESC3 : DXGI_ADAPTER_DESC2 {};

struct DXGI_QUERY_VIDEO_MEMORY_INFO {
    UINT64 Budget;
    UINT64 CurrentUsage;
    UINT64 AvailableForReservation;
    UINT64 CurrentReservation;
};

DMLREF_INTERFACE(IDXGIObject, 0xaec22fb8, 0x76f3, 0x4639, 0x9b, 0xe0, 0x28, 0xeb, 0x43, 0xa6, 0x7a, 0x2e)
DMLREF_INTERFACE(IDXGIDevice, 0x54ec77fa, 0x1377, 0x44e6, 0x8c, 0x32, 0x88, 0xfd, 0x5f, 0x44, 0xc8, 0x4c)
DMLREF_INTERFACE(IDXGIAdapter, 0x2411e7e1, 0x12ac, 0x4ccf, 0xbd, 0x14, 0x97, 0x98, 0xe8, 0x53, 0x4d, 0xc0)
DMLREF_INTERFACE(IDXGIAdapter1, 0x29038f61, 0x3839, 0x4626, 0x91, 0xfd, 0x08, 0x68, 0x79, 0x01, 0x1a, 0x05)
DMLREF_INTERFACE(IDXGIAdapter2, 0x0aa1ae0a, 0xfa0e, 0x4b84, 0x86, 0x44, 0xe0, 0x5f, 0xf8, 0xe5, 0xac, 0xb5)
DMLREF_INTERFACE(IDXGIAdapter3, 0x645967a4, 0x1392, 0x4310, 0xa7, 0x98, 0x80, 0x53, 0xce, 0x3e, 0x93, 0xfd)
DMLREF_INTERFACE(IDXGIAdapter4, 0x3c8d99d1, 0x4fbf, 0x4181, 0xa8, 0x2c, 0xaf, 0x66, 0xbf, 0x7b, 0xd2, 0x4e)
DMLREF_INTERFACE(IDXGIFactory, 0x7b7166ec, 0x21c7, 0x44ae, 0xb2, 0x1a, 0xc9, 0xae, 0x32, 0x1a, 0xe3, 0x69)
DMLREF_INTERFACE(IDXGIFactory1, 0x770aae78, 0xf26f, 0x4dba, 0xa8, 0x29, 0x25, 0x3c, 0x83, 0xd1, 0xb3, 0x87)
DMLREF_INTERFACE(IDXGIFactory2, 0x50c83a1c, 0xe072, 0x4c48, 0x87, 0xb0, 0x36, 0x30, 0xfa, 0x36, 0xa6, 0xd0)
DMLREF_INTERFACE(IDXGIFactory3, 0x25483823, 0xcd46, 0x4c7d, 0x86, 0xca, 0x47, 0xaa, 0x95, 0xb8, 0x37, 0xbd)
DMLREF_INTERFACE(IDXGIFactory4, 0x1bc6ea02, 0xef36, 0x464f, 0xbf, 0x0c, 0x21, 0xca, 0x39, 0xe5, 0x16, 0x8a)
DMLREF_INTERFACE(IDXGIFactory5, 0x7632e1f5, 0xee65, 0x4dca, 0x87, 0xfd, 0x84, 0xcd, 0x75, 0xf8, 0x83, 0x8d)
DMLREF_INTERFACE(IDXGIFactory6, 0xc1b6694f, 0xff09, 0x44a9, 0xb0, 0x3c, 0x77, 0x90, 0x0a, 0x0a, 0x1d, 0x17)
DMLREF_INTERFACE(IDXGIFactory7, 0xa4966eed, 0x76db, 0x44da, 0x84, 0xc1, 0xee, 0x9a, 0x7a, 0xfb, 0x20, 0xa8)
#undef DMLREF_INTERFACE

struct IDXGIObject : IUnknown {
    virtual HRESULT SetPrivateData(REFGUID key, UINT size, const void* data) = 0;
    virtual HRESULT SetPrivateDataInterface(REFGUID key, const IUnknown* object) = 0;
    virtual HRESULT GetPrivateData(REFGUID key, UINT* size, void* data) = 0;
    virtual HRESULT GetParent(REFIID iid, void** parent) = 0;
};
struct IDXGIOutput : IDXGIObject {};

struct IDXGIAdapter : IDXGIObject {
    virtual HRESULT EnumOutputs(UINT index, IDXGIOutput** output) = 0;
    virtual HRESULT GetDesc(DXGI_ADAPTER_DESC* desc) = 0;
    virtual HRESULT CheckInterfaceSupport(REFGUID iid, LARGE_INTEGER* driverVersion) = 0;
};
struct IDXGIAdapter1 : IDXGIAdapter {
    virtual HRESULT GetDesc1(DXGI_ADAPTER_DESC1* desc) = 0;
};
struct IDXGIAdapter2 : IDXGIAdapter1 {
    virtual HRESULT GetDesc2(DXGI_ADAPTER_DESC2* desc) = 0;
};
struct IDXGIAdapter3 : IDXGIAdapter2 {
    virtual HRESULT QueryVideoMemoryInfo(UINT node, DXGI_MEMORY_SEGMENT_GROUP group,
                                         DXGI_QUERY_VIDEO_MEMORY_INFO* info) = 0;
    virtual HRESULT SetVideoMemoryReservation(UINT node, DXGI_MEMORY_SEGMENT_GROUP group, UINT64 size) = 0;
    virtual HRESULT RegisterVideoMemoryBudgetChangeNotificationEvent(HANDLE event, DWORD* cookie) = 0;
    virtual void UnregisterVideoMemoryBudgetChangeNotification(DWORD cookie) = 0;
};
struct IDXGIAdapter4 : IDXGIAdapter3 {
    virtual HRESULT GetDesc3(DXGI_ADAPTER_DESC3* desc) = 0;
};

struct IDXGIFactory : IDXGIObject {
    virtual HRESULT EnumAdapters(UINT index, IDXGIAdapter** adapter) = 0;
};
struct IDXGIFactory1 : IDXGIFactory {
    virtual HRESULT EnumAdapters1(UINT index, IDXGIAdapter1** adapter) = 0;
    virtual BOOL IsCurrent() = 0;
};
struct IDXGIFactory2 : IDXGIFactory1 {};
struct IDXGIFactory3 : IDXGIFactory2 {
    virtual UINT GetCreationFlags() = 0;
};
struct IDXGIFactory4 : IDXGIFactory3 {
    virtual HRESULT EnumAdapterByLuid(LUID luid, REFIID iid, void** adapter) = 0;
    virtual HRESULT EnumWarpAdapter(REFIID iid, void** adapter) = 0;
};
struct IDXGIFactory5 : IDXGIFactory4 {};
struct IDXGIFactory6 : IDXGIFactory5 {
    virtual HRESULT EnumAdapterByGpuPreference(UINT index, DXGI_GPU_PREFERENCE preference, REFIID iid,
                                               void** adapter) = 0;
};
struct IDXGIFactory7 : IDXGIFactory6 {
    virtual HRESULT RegisterAdaptersChangedEvent(HANDLE event, DWORD* cookie) = 0;
    virtual HRESULT UnregisterAdaptersChangedEvent(DWORD cookie) = 0;
};

extern "C" HRESULT CreateDXGIFactory(REFIID iid, void** factory);
extern "C" HRESULT CreateDXGIFactory1(REFIID iid, void** factory);
extern "C" HRESULT CreateDXGIFactory2(UINT flags, REFIID iid, void** factory);

// ---- Events. A handle is an eventfd, as under WSL; above its number, a bit says that it is reset by hand.

#define INVALID_HANDLE_VALUE (reinterpret_cast<HANDLE>(-1))
#define INFINITE 0xFFFFFFFFU
#define WAIT_OBJECT_0 0U
#define WAIT_TIMEOUT 258U
#define WAIT_FAILED 0xFFFFFFFFU
#define CREATE_EVENT_MANUAL_RESET 1U
#define CREATE_EVENT_INITIAL_SET 2U
#define EVENT_MODIFY_STATE 2U
#define SYNCHRONIZE 0x100000U
#define EVENT_ALL_ACCESS 0x1F0003U

namespace dmlref::porting {

constexpr uint64_t manualResetBit = uint64_t{1} << 32;
/// So that no handle is null.
constexpr uint64_t validBit = uint64_t{1} << 33;

inline int descriptorOf(HANDLE event) {
    return event == nullptr ? -1 : static_cast<int>(reinterpret_cast<uintptr_t>(event));
}

} // namespace dmlref::porting

inline HANDLE CreateEvent(const void*, BOOL isManual, BOOL isSet, const void*) {
    using namespace dmlref::porting;
    const int descriptor = eventfd(isSet ? 1 : 0, EFD_CLOEXEC | EFD_NONBLOCK);
    return descriptor < 0 ? nullptr : reinterpret_cast<HANDLE>(descriptor | validBit | (isManual ? manualResetBit : 0));
}

inline HANDLE CreateEventEx(const void*, const void*, DWORD flags, DWORD) {
    return CreateEvent(nullptr, flags & CREATE_EVENT_MANUAL_RESET, flags & CREATE_EVENT_INITIAL_SET, nullptr);
}

#define CreateEventA CreateEvent
#define CreateEventW CreateEvent
#define CreateEventExA CreateEventEx
#define CreateEventExW CreateEventEx

inline BOOL SetEvent(HANDLE event) {
    return eventfd_write(dmlref::porting::descriptorOf(event), 1) == 0;
}

inline BOOL ResetEvent(HANDLE event) {
    eventfd_t count = 0;
    return eventfd_read(dmlref::porting::descriptorOf(event), &count) == 0 || errno == EAGAIN;
}

inline BOOL CloseHandle(HANDLE event) {
    return close(dmlref::porting::descriptorOf(event)) == 0;
}

inline DWORD WaitForSingleObject(HANDLE event, DWORD milliseconds) {
    pollfd request{dmlref::porting::descriptorOf(event), POLLIN, 0};
    const bool isManual = (reinterpret_cast<uintptr_t>(event) & dmlref::porting::manualResetBit) != 0;
    // It goes round after a signal, and when another thread has taken the event.
    for (eventfd_t count = 0; request.fd >= 0;) {
        const int ready = poll(&request, 1, milliseconds > INT32_MAX ? -1 : static_cast<int>(milliseconds));
        if (ready == 0) {
            return WAIT_TIMEOUT;
        }
        if (ready < 0 ? errno != EINTR : request.revents != POLLIN) {
            break;
        }
        if (ready > 0 && (isManual || eventfd_read(request.fd, &count) == 0)) {
            return WAIT_OBJECT_0;
        }
    }
    return WAIT_FAILED;
}

inline DWORD WaitForSingleObjectEx(HANDLE event, DWORD milliseconds, BOOL) {
    return WaitForSingleObject(event, milliseconds);
}

// ---- The rest of Win32 and WIL

#define ARRAYSIZE(array) _countof(array)

using byte = unsigned char;

/// In nanoseconds, like the CPU time of ID3D12CommandQueue::GetClockCalibration.
inline BOOL QueryPerformanceCounter(LARGE_INTEGER* count) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    count->QuadPart = now.tv_sec * int64_t{1'000'000'000} + now.tv_nsec;
    return TRUE;
}

inline BOOL QueryPerformanceFrequency(LARGE_INTEGER* frequency) {
    frequency->QuadPart = 1'000'000'000;
    return TRUE;
}

#define MEM_COMMIT 0x1000U
#define MEM_RESERVE 0x2000U
#define MEM_RELEASE 0x8000U
#define PAGE_READWRITE 4U

/// Only as an allocator of zeroed pages: any other use fails.
inline void* VirtualAlloc(const void* address, size_t size, DWORD type, DWORD protection) {
    void* pages = nullptr;
    const bool isPlain = address == nullptr && (type & ~MEM_RESERVE) == MEM_COMMIT && protection == PAGE_READWRITE;
    return isPlain && posix_memalign(&pages, sysconf(_SC_PAGESIZE), size) == 0 ? std::memset(pages, 0, size) : nullptr;
}

inline BOOL VirtualFree(void* pages, size_t, DWORD type) {
    std::free(type == MEM_RELEASE ? pages : nullptr);
    return type == MEM_RELEASE;
}

/// There is no debugger to tell.
inline void OutputDebugStringA(const char*) {}
inline void OutputDebugStringW(const wchar_t*) {}

namespace wil {

class ResultException : public std::runtime_error {
public:
    ResultException(HRESULT code, const char* expression) : runtime_error(describe(code, expression)), code_(code) {}
    HRESULT GetErrorCode() const { return code_; }

private:
    static std::string describe(HRESULT code, const char* expression) {
        char digits[11];
        std::snprintf(digits, sizeof digits, "0x%08X", static_cast<unsigned>(code));
        return std::string(expression) + ": " + digits;
    }

    HRESULT code_;
};

struct HandleCloser {
    void operator()(HANDLE event) const { CloseHandle(event); }
};
using unique_handle = std::unique_ptr<void, HandleCloser>;

} // namespace wil

#define THROW_HR(code) throw ::wil::ResultException(code, #code)
#define THROW_HR_IF(code, condition) ((condition) ? throw ::wil::ResultException(code, #condition) : void())
#define THROW_LAST_ERROR_IF_NULL(pointer) THROW_HR_IF(E_FAIL, (pointer) == nullptr)
#define THROW_IF_FAILED(call)                                                                                          \
    [](HRESULT code) { return FAILED(code) ? throw ::wil::ResultException(code, #call) : code; }(call)

#endif
