"""Reads DLPack capsules. NumPy's own reader knows neither bfloat16 nor float8."""

import ctypes
from typing import Any

import numpy as np

from . import native
from .arrays import Array, carrier_of, is_carried, packed_strides
from .errors import Error

# kDLCPU, and the host memory of CUDA and of ROCm.
HOST_DEVICES = (1, 3, 11)
TYPES = {
    **{(code, bits): f"{name}{bits}" for code, name in enumerate(("INT", "UINT")) for bits in (8, 16, 32, 64)},
    **{(2, bits): f"FLOAT{bits}" for bits in (16, 32, 64)},
    (4, 16): "BFLOAT16",
    (6, 8): "UINT8",
    (10, 8): "FLOAT8_E4M3FN",
    (12, 8): "FLOAT8_E5M2",
}


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


# Where the DLTensor starts in each kind of capsule.
OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(array: Any) -> object:
    if array.__dlpack_device__()[0] not in HOST_DEVICES:
        return array.__dlpack__(max_version=(1, 1), dl_device=(1, 0))
    try:
        return array.__dlpack__(max_version=(1, 1))
    except TypeError:  # The protocol's own way to tell a producer from before version 1.
        return array.__dlpack__()


def import_array(array: object) -> tuple[Array, str]:
    """A copy. The capsule stays unconsumed, so its producer frees it."""
    capsule = export(array)
    name = capsule_name(capsule)
    tensor = DLTensor.from_address(capsule_pointer(capsule, name) + OFFSETS[name])
    dtype = TYPES.get((tensor.code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise Error(f"the DLPack type has the code {tensor.code} and {tensor.bits} bits: dmlref has no such type")
    if tensor.device_type not in HOST_DEVICES:
        raise Error(f"the array stays on a DLPack device of type {tensor.device_type}: copy it to the host first")
    shape = tensor.shape[: tensor.ndim]
    if 0 in shape:
        return np.empty(shape, carrier_of(dtype)), dtype
    stored = np.dtype(f"uint{tensor.bits}") if is_carried(dtype) else carrier_of(dtype)
    first = native.memory_at(tensor.data + tensor.byte_offset, stored.itemsize).view(stored)
    strides = tensor.strides[: tensor.ndim] if tensor.strides else packed_strides(shape)
    values = np.lib.stride_tricks.as_strided(first, shape, [stride * stored.itemsize for stride in strides]).copy()
    return native.decoded(values, dtype, values.size).reshape(shape), dtype
