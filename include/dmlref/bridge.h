/* Run dmlref's DirectML on a real Direct3D 12 device, beside the program's own shaders. Link with dmlref's d3d12
 * library. See docs/bridge.md. */
#ifndef DMLREF_BRIDGE_H
#define DMLREF_BRIDGE_H

#ifndef _WIN32
#include <wsl/winadapter.h>
#endif
#include <d3d12.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Wraps `realDevice` in an ID3D12Device that dmlref's DMLCreateDevice accepts, and that keeps the real one alive.
 *
 * Command queues, command lists and descriptor heaps must be created through the wrapper. Everything else (resources,
 * fences, allocators, pipeline states) is the real device's own, and may be created through either.
 *
 * `riid` names ID3D12Device, or a later version up to ID3D12Device9 that the real device has. A failure is explained
 * on stderr. */
HRESULT WINAPI dmlrefCreateBridgeDevice(ID3D12Device* realDevice, REFIID riid, void** bridgeDevice);

#ifdef __cplusplus
}
#endif

#endif
