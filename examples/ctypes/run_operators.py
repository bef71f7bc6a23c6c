"""Runs BATCH_NORMALIZATION and GRU from Python, through libd3d12.so and libdirectml.so on Linux.

    python3 examples/ctypes/run_operators.py build/bin/dmlref build/lib

The desc structs are whatever `dmlref spec --lang python` prints. A real project would save that as a module.
"""

import ctypes
import math
import struct
import subprocess
import sys
import types
import uuid
from collections.abc import Sequence
from ctypes import byref, c_uint32, c_uint64, c_void_p, pointer
from pathlib import Path
from typing import Any

INTERFACE_IDS = {
    "ID3D12Device": "189819f1-1db6-4b57-be54-1821339b85f7",
    "ID3D12CommandQueue": "0ec870a6-5d7e-4c22-8cfc-5baae07616ed",
    "ID3D12CommandAllocator": "6102dee4-af59-4b09-b999-b44d73f09b24",
    "ID3D12GraphicsCommandList": "5b160d0f-ac1b-4185-8ba8-b3ae42a5a455",
    "ID3D12DescriptorHeap": "8efb471d-616c-4f49-90f7-127bb763fa51",
    "ID3D12Resource": "696442be-a72e-4059-bc79-5b5c98040fad",
    "ID3D12Fence": "0a753dcf-c4d8-4b91-adf6-be5a60d95a76",
    "IDMLDevice": "6dbd6437-96fd-423f-a98c-ae5e7c2a573f",
    "IDMLOperator": "26caae7a-3081-4633-9581-226fbe57695d",
    "IDMLCompiledOperator": "6b15e56a-bf5c-4902-92d8-da3a650afea4",
    "IDMLOperatorInitializer": "427c1113-435c-469c-8676-4d5dd072f813",
    "IDMLCommandRecorder": "e6857a76-2e3e-4fdd-bff4-5d2ba10fb453",
    "IDMLBindingTable": "29c687dc-de74-4e3b-ab00-1168f2fc3cfc",
}
# Each method's place in the vtable of its interface.
SLOTS = {
    "Release": 2,
    "CreateCommandQueue": 8,
    "CreateCommandAllocator": 9,
    "CreateCommandList": 12,
    "CreateDescriptorHeap": 14,
    "CreateCommittedResource": 27,
    "CreateFence": 36,
    "Map": 8,
    "GetCPUDescriptorHandleForHeapStart": 9,
    "GetGPUDescriptorHandleForHeapStart": 10,
    "Close": 9,
    "SetDescriptorHeaps": 28,
    "ExecuteCommandLists": 10,
    "Signal": 14,
    "SetEventOnCompletion": 9,
    "CreateOperator": 8,
    "CompileOperator": 9,
    "CreateOperatorInitializer": 10,
    "CreateCommandRecorder": 11,
    "CreateBindingTable": 12,
    "GetBindingProperties": 8,
    "BindInputs": 8,
    "BindOutputs": 9,
    "BindTemporaryResource": 10,
    "BindPersistentResource": 11,
    "RecordDispatch": 8,
}
D3D_FEATURE_LEVEL_11_0 = 0xB000


class BindingProperties(ctypes.Structure):
    _fields_ = [("descriptors", c_uint32), ("temporary_bytes", c_uint64), ("persistent_bytes", c_uint64)]


class BufferBinding(ctypes.Structure):
    _fields_ = [("buffer", c_void_p), ("offset", c_uint64), ("size", c_uint64)]


class Binding(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("desc", ctypes.POINTER(BufferBinding))]


class Object(c_void_p):
    """A COM interface pointer, which is released with this object."""

    def __del__(self) -> None:
        if self.value:
            self.method("Release", c_uint32)(self)

    def method(self, name: str, result: Any = ctypes.c_int32) -> Any:
        vtable = ctypes.cast(self.value or 0, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
        return ctypes.CFUNCTYPE(result)(vtable[SLOTS[name]])

    def call(self, name: str, *arguments: Any) -> None:
        check(self.method(name)(self, *arguments))

    def create(self, name: str, interface: str, *arguments: Any) -> "Object":
        return create(self.method(name), interface, self, *arguments)


def check(hresult: int) -> None:
    if hresult < 0:
        raise OSError(f"HRESULT 0x{hresult & 0xFFFFFFFF:08X}; the library has printed the reason")


def create(function: Any, interface: str, *arguments: Any) -> Object:
    created = Object()
    check(function(*arguments, uuid.UUID(INTERFACE_IDS[interface]).bytes_le, byref(created)))
    return created


class Tensor:
    """Packed FLOAT32 values in a buffer that both Python and DirectML can address."""

    def __init__(self, device: "Device", sizes: Sequence[int], values: Sequence[float] = ()) -> None:
        dml, count = device.descs, math.prod(sizes)
        custom_write_back_heap = struct.pack("5I", 4, 3, 1, 0, 0)
        unordered_access_buffer = struct.pack("IQQIHH5I0Q", 1, 0, 4 * count, 1, 1, 1, 0, 1, 0, 1, 4)
        unordered_access_state = 8
        arguments = custom_write_back_heap, 0, unordered_access_buffer, unordered_access_state, None
        self.resource = device.d3d12.create("CreateCommittedResource", "ID3D12Resource", *arguments)
        address = c_void_p()
        self.resource.call("Map", 0, None, byref(address))
        self.values = (ctypes.c_float * count).from_address(address.value or 0)
        self.values[: len(values)] = list(values)
        self.binding = Binding(1, pointer(BufferBinding(self.resource.value, 0, 4 * count)))
        buffer_desc = dml.DML_BUFFER_TENSOR_DESC(
            DataType=dml.DML_TENSOR_DATA_TYPE_FLOAT32,
            DimensionCount=len(sizes),
            Sizes=(c_uint32 * len(sizes))(*sizes),
            TotalTensorSizeInBytes=4 * count,
        )
        self.desc = pointer(dml.DML_TENSOR_DESC(dml.DML_TENSOR_TYPE_BUFFER, untyped(buffer_desc)))


def untyped(desc: ctypes.Structure) -> c_void_p:
    """A void pointer that keeps its struct alive."""
    return ctypes.cast(pointer(desc), c_void_p)


def needs_of(dispatchable: Object) -> BindingProperties:
    return dispatchable.method("GetBindingProperties", BindingProperties)(dispatchable)


class Device:
    def __init__(self, libraries: Path, descs: Any) -> None:
        self.descs = descs
        d3d12, directml = ctypes.CDLL(str(libraries / "libd3d12.so")), ctypes.CDLL(str(libraries / "libdirectml.so"))
        self.d3d12 = create(d3d12.D3D12CreateDevice, "ID3D12Device", None, D3D_FEATURE_LEVEL_11_0)
        self.dml = create(directml.DMLCreateDevice, "IDMLDevice", self.d3d12, 0)
        self.queue = self.d3d12.create("CreateCommandQueue", "ID3D12CommandQueue", struct.pack("4I", 0, 0, 0, 0))
        self.recorder = self.dml.create("CreateCommandRecorder", "IDMLCommandRecorder")

    def run(self, kind: int, desc: Any, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor | None]) -> None:
        """The tensors come in binding order, with None for an absent one."""
        operator = self.dml.create(
            "CreateOperator", "IDMLOperator", byref(self.descs.DML_OPERATOR_DESC(kind, untyped(desc)))
        )
        compiled = self.dml.create("CompileOperator", "IDMLCompiledOperator", operator, 0)
        initializer = self.dml.create("CreateOperatorInitializer", "IDMLOperatorInitializer", 1, byref(compiled))
        persistent = self.buffer(needs_of(compiled).persistent_bytes)
        self.dispatch(initializer, {"BindOutputs": [persistent]}, None)
        self.dispatch(compiled, {"BindInputs": inputs, "BindOutputs": outputs}, persistent)

    def buffer(self, size_in_bytes: int) -> Tensor | None:
        return Tensor(self, [math.ceil(size_in_bytes / 4)]) if size_in_bytes else None

    def dispatch(
        self, dispatchable: Object, tensors: dict[str, Sequence[Tensor | None]], persistent: Tensor | None
    ) -> None:
        needs = needs_of(dispatchable)
        temporary = self.buffer(needs.temporary_bytes)
        count = max(needs.descriptors, 1)
        shader_visible_heap = struct.pack("4I", 0, count, 1, 0)
        heap = self.d3d12.create("CreateDescriptorHeap", "ID3D12DescriptorHeap", shader_visible_heap)
        starts = [heap.method(f"Get{side}DescriptorHandleForHeapStart", c_uint64)(heap) for side in ("CPU", "GPU")]
        table_desc = struct.pack("3QI0Q", dispatchable.value, *starts, count)
        table = self.dml.create("CreateBindingTable", "IDMLBindingTable", table_desc)
        for name, slots in tensors.items():
            bindings = [tensor.binding if tensor else Binding() for tensor in slots]
            table.method(name, None)(table, len(bindings), (Binding * len(bindings))(*bindings))
        for name, resource in ("BindTemporaryResource", temporary), ("BindPersistentResource", persistent):
            if resource:
                table.method(name, None)(table, byref(resource.binding))

        allocator = self.d3d12.create("CreateCommandAllocator", "ID3D12CommandAllocator", 0)
        commands = self.d3d12.create("CreateCommandList", "ID3D12GraphicsCommandList", 0, 0, allocator, None)
        commands.method("SetDescriptorHeaps", None)(commands, 1, byref(heap))
        self.recorder.method("RecordDispatch", None)(self.recorder, commands, dispatchable, table)
        commands.call("Close")
        self.queue.method("ExecuteCommandLists", None)(self.queue, 1, byref(commands))
        fence = self.d3d12.create("CreateFence", "ID3D12Fence", c_uint64(0), 0)
        self.queue.call("Signal", fence, c_uint64(1))
        fence.call("SetEventOnCompletion", c_uint64(1), None)  # without an event, this waits


def batch_normalization(device: Device) -> list[float]:
    dml = device.descs
    x, y = Tensor(device, [2, 2], [1, 10, 5, 30]), Tensor(device, [2, 2])
    mean, variance, scale, bias = (Tensor(device, [1, 2], values) for values in ([2, 20], [1, 100], [1, 2], [0, 5]))
    desc = dml.DML_BATCH_NORMALIZATION_OPERATOR_DESC(x.desc, mean.desc, variance.desc, scale.desc, bias.desc, y.desc)
    device.run(dml.DML_OPERATOR_BATCH_NORMALIZATION, desc, [x, mean, variance, scale, bias], [y])
    return list(y.values)


def gru(device: Device) -> list[float]:
    dml = device.descs
    x, states = Tensor(device, [1, 2, 1, 1], [1, 2]), Tensor(device, [2, 1, 1, 1])
    weight, recurrence = Tensor(device, [1, 1, 3, 1], [0.5, -0.5, 1]), Tensor(device, [1, 1, 3, 1], [1, 0.25, -1])
    activations = (dml.DML_OPERATOR_DESC * 2)(
        (dml.DML_OPERATOR_ACTIVATION_SIGMOID, untyped(dml.DML_ACTIVATION_SIGMOID_OPERATOR_DESC())),
        (dml.DML_OPERATOR_ACTIVATION_TANH, untyped(dml.DML_ACTIVATION_TANH_OPERATOR_DESC())),
    )
    desc = dml.DML_GRU_OPERATOR_DESC(
        InputTensor=x.desc,
        WeightTensor=weight.desc,
        RecurrenceTensor=recurrence.desc,
        OutputSequenceTensor=states.desc,
        ActivationDescCount=len(activations),
        ActivationDescs=activations,
        Direction=dml.DML_RECURRENT_NETWORK_DIRECTION_FORWARD,
    )
    device.run(dml.DML_OPERATOR_GRU, desc, [x, weight, recurrence, None, None, None], [states, None])
    return list(states.values)


def main(dmlref: str, libraries: str) -> None:
    operators = ["batch_normalization", "gru", "activation_sigmoid", "activation_tanh"]
    descs = types.ModuleType("descs")
    exec(subprocess.check_output([dmlref, "spec", *operators, "--lang", "python"]), vars(descs))
    device = Device(Path(libraries).resolve(), descs)
    print("BATCH_NORMALIZATION:", batch_normalization(device))
    print("GRU:", gru(device))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} DMLREF LIBRARY_FOLDER")
    main(*sys.argv[1:])
