"""Arrays of any library as NumPy arrays on the host, with DirectML's names for their types."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from .errors import Error

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Json: TypeAlias = dict[str, Any]


class Grid(NamedTuple):
    """The numbers of a float type that NumPy lacks. A runner has no native library to round to them."""

    fraction_bits: int
    smallest_normal: float
    largest: float
    overflow: float

    def rounded(self, values: Array) -> Array:
        """To nearest, and ties to even."""
        wide = values.astype(np.result_type(values, np.float32), copy=False)
        last_place = np.frexp(np.maximum(np.abs(wide), self.smallest_normal))[1] - 1 - self.fraction_bits
        result = np.ldexp(np.rint(np.ldexp(wide, -last_place)), last_place)
        return np.where(np.abs(result) > self.largest, np.copysign(self.overflow, result), result)


class DataType(NamedTuple):
    number: int
    bits: int
    # The NumPy type that holds every value exactly.
    carrier: str
    grid: Grid | None = None


DATA_TYPES = {
    "FLOAT32": DataType(1, 32, "float32"),
    "FLOAT16": DataType(2, 16, "float16"),
    "UINT32": DataType(3, 32, "uint32"),
    "UINT16": DataType(4, 16, "uint16"),
    "UINT8": DataType(5, 8, "uint8"),
    "INT32": DataType(6, 32, "int32"),
    "INT16": DataType(7, 16, "int16"),
    "INT8": DataType(8, 8, "int8"),
    "FLOAT64": DataType(9, 64, "float64"),
    "UINT64": DataType(10, 64, "uint64"),
    "INT64": DataType(11, 64, "int64"),
    "UINT4": DataType(12, 4, "uint8"),
    "INT4": DataType(13, 4, "int8"),
    "BFLOAT16": DataType(14, 16, "float32", Grid(7, 2.0**-126, 255 * 2.0**120, math.inf)),
    "FLOAT8_E4M3FN": DataType(15, 8, "float32", Grid(3, 2.0**-6, 448, math.nan)),
    "FLOAT8_E5M2": DataType(16, 8, "float32", Grid(2, 2.0**-14, 57344, math.inf)),
}


class Typed(NamedTuple):
    """Values with a type that NumPy lacks, as in `Typed(weights, "BFLOAT16")`. Floats are rounded to it."""

    values: Any
    dtype: str


def type_named(dtype: object) -> str:
    """DirectML's name of a type that is given by that name, or as a type of NumPy, ml_dtypes or PyTorch."""
    name = (np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)).removeprefix("torch.").upper()
    if name not in DATA_TYPES and name != "BOOL":
        raise Error(f"the type is {name.lower()}: it must be bool or one of {', '.join(DATA_TYPES).lower()}")
    return "UINT8" if name == "BOOL" else name


def carrier_of(dtype: str) -> np.dtype[Any]:
    return np.dtype(DATA_TYPES[dtype].carrier)


def is_float(dtype: str) -> bool:
    return "FLOAT" in dtype


def is_carried(dtype: str) -> bool:
    """Whether NumPy lacks the type."""
    return DATA_TYPES[dtype].carrier != dtype.lower()


def to_host(array: object) -> tuple[Array, str]:
    """The values in their type's carrier, and that type. They share the array's memory where they can."""
    if isinstance(array, Typed):
        dtype = type_named(array.dtype)
        return converted(to_host(array.values)[0], dtype), dtype
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        dtype = type_named(array.dtype)
        host = array.detach().cpu()
        return (host.float() if is_carried(dtype) else host).numpy(force=True).view(carrier_of(dtype)), dtype
    if not isinstance(array, np.ndarray) and hasattr(array, "__dlpack__"):
        from .dlpack import import_array

        return import_array(array)
    values = np.asarray(array)
    dtype = type_named(values.dtype)
    return values.astype(carrier_of(dtype), copy=False), dtype


def converted(values: Array, dtype: str) -> Array:
    """In the carrier of `dtype`. As in a case file, floats are rounded, and integers must fit."""
    carrier, grid = carrier_of(dtype), DATA_TYPES[dtype].grid
    with np.errstate(over="ignore", invalid="ignore"):
        result = (grid.rounded(values) if grid else values).astype(carrier, copy=False)
    if not is_float(dtype) and (values.dtype != carrier or is_carried(dtype)):
        count = 2 ** DATA_TYPES[dtype].bits
        lowest = -count // 2 if carrier.kind == "i" else 0
        fits = (result == values) & (result >= lowest) & (result <= lowest + count - 1)
        if not fits.all():
            raise Error(f"a value is {values[~fits].flat[0]}: it must be a whole number that fits {dtype}")
    return result


def packed_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def span_of(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The number of elements in the buffer of such a tensor."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def strides_of(tensor: Json) -> Shape:
    return tuple(tensor.get("Strides") or packed_strides(tensor["Sizes"]))


def buffer_length(tensor: Json) -> int:
    return span_of(tensor["Sizes"], strides_of(tensor))


def view_of(buffer: Array, tensor: Json) -> Array:
    """The elements that a tensor desc selects from its buffer."""
    if buffer.size < buffer_length(tensor):
        raise Error(f"a buffer has {buffer.size} elements: its tensor desc needs {buffer_length(tensor)}")
    flat = np.ascontiguousarray(buffer).reshape(-1)
    strides = [stride * flat.itemsize for stride in strides_of(tensor)]
    return np.lib.stride_tricks.as_strided(flat, tensor["Sizes"], strides)


def buffer_of(values: Array, tensor: Json) -> Array:
    """The inverse of view_of, with 0 in the gaps."""
    values = converted(values, tensor["DataType"])
    if strides_of(tensor) == packed_strides(tensor["Sizes"]):
        return np.ascontiguousarray(values).reshape(-1)
    buffer = np.zeros(buffer_length(tensor), values.dtype)
    view_of(buffer, tensor)[...] = values.reshape(tensor["Sizes"])
    return buffer
