// The interfaces that the devices and command lists answer to.
#pragma once

#include "d3d12/shared/child.h"
#include "interop/device.h"

namespace dmlref::d3d12 {

using DeviceBase =
    com::Object<ID3D12Device9, ID3D12Device8, ID3D12Device7, ID3D12Device6, ID3D12Device5, ID3D12Device4, ID3D12Device3,
                ID3D12Device2, ID3D12Device1, ID3D12Device, ID3D12Object, interop::IDevice>;

using ListBase = Child<ID3D12GraphicsCommandList6, ID3D12GraphicsCommandList5, ID3D12GraphicsCommandList4,
                       ID3D12GraphicsCommandList3, ID3D12GraphicsCommandList2, ID3D12GraphicsCommandList1,
                       ID3D12GraphicsCommandList, ID3D12CommandList>;

} // namespace dmlref::d3d12
