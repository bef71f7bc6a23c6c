"""<dmlref/oracle.h> through ctypes, which releases the GIL during each call."""

import contextlib
import ctypes
import functools
import itertools
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from . import command
from .arrays import DATA_TYPES, Array, carrier_of, is_carried, type_named
from .errors import Error

ERROR = 2
STATUSES = {0: "pass", 1: "fail", 3: "inconclusive"}
PROFILE_HALF = 2


class Buffer(ctypes.Structure):
    """Also a DmlrefTarget."""

    _fields_ = [("data", c_void_p), ("bytes", c_size_t)]


class Request(ctypes.Structure):
    _fields_ = [
        ("size", c_uint32),
        ("profile", c_uint32),
        ("desc", c_void_p),
        ("descJson", c_char_p),
        ("inputCount", c_uint32),
        ("outputCount", c_uint32),
        ("inputs", POINTER(Buffer)),
        ("outputs", POINTER(Buffer)),
        ("initialOutputs", POINTER(Buffer)),
        ("graphJson", c_char_p),
        ("arithmetic", c_char_p),
        ("roundedInputs", c_char_p),
    ]


class Element(ctypes.Structure):
    _fields_ = [
        ("coordinates", POINTER(c_int64)),
        ("actual", c_double),
        ("exact", c_double),
        ("limit", c_double),
        ("errorOverBound", c_double),
    ]


class TensorVerdict(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("status", c_int),
        ("elements", c_uint64),
        ("failingElements", c_uint64),
        ("unconstrainedElements", c_uint64),
        ("resolution", c_double),
        ("rank", c_uint32),
        ("worst", Element),
        ("rootMeanSquare", c_double),
        ("rootMeanSquareLimit", c_double),
        ("likelyCauses", POINTER(c_char_p)),
    ]


class Verdict(ctypes.Structure):
    _fields_ = [
        ("status", c_int),
        ("message", c_char_p),
        ("errorOverBound", c_double),
        ("failingElements", c_uint64),
        ("restsOnReading", c_uint32),
        ("estimated", c_uint32),
        ("reason", c_char_p),
        ("arithmetic", c_char_p),
        ("passesUnder", c_char_p),
        ("overflowingNode", c_char_p),
        ("unconstrainedShare", c_double),
        ("resolution", c_double),
        ("readings", POINTER(c_char_p)),
        ("tensors", POINTER(POINTER(TensorVerdict))),
    ]


class CaseFile(ctypes.Structure):
    _fields_ = [("names", POINTER(c_char_p))]


class Values(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("dataType", c_uint32),
        ("count", c_uint64),
        ("buffer", Buffer),
        ("ignored", c_void_p),
    ]


class Case(ctypes.Structure):
    _fields_ = [("json", c_char_p), ("inputs", POINTER(POINTER(Values))), ("expected", POINTER(POINTER(Values)))]


# Without the last, which is the verdict.
PARAMETERS: dict[str, list[Any]] = {
    "dmlrefJudge": [POINTER(Request)],
    "dmlrefCompute": [POINTER(Request), POINTER(Buffer)],
    "dmlrefLimits": [POINTER(Request), POINTER(Buffer), POINTER(Buffer)],
    "dmlrefConvert": [c_uint64, c_uint32, POINTER(Buffer), c_uint32, POINTER(Buffer)],
    "dmlrefOpenCases": [c_char_p, POINTER(POINTER(CaseFile))],
    "dmlrefLoadCase": [POINTER(CaseFile), c_uint64, POINTER(c_char_p), POINTER(POINTER(Case))],
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(command.library()))
    for name, parameters in PARAMETERS.items():
        getattr(loaded, name).argtypes = [*parameters, POINTER(POINTER(Verdict))]
    for release in (loaded.dmlrefFreeVerdict, loaded.dmlrefFreeCase, loaded.dmlrefCloseCases):
        release.restype = None
    return loaded


@contextlib.contextmanager
def verdict_of(function: str, *arguments: object) -> Iterator[Verdict]:
    """Calls the function, and raises its error, if any."""
    verdict = POINTER(Verdict)()
    try:
        status = getattr(library(), function)(*arguments, ctypes.byref(verdict))
        if not verdict:
            raise MemoryError
        if status == ERROR:
            raise Error(text_of(verdict.contents.message).rstrip())
        yield verdict.contents
    finally:
        library().dmlrefFreeVerdict(verdict)


def call(function: str, *arguments: object) -> None:
    with verdict_of(function, *arguments):
        pass


def text_of(text: bytes) -> str:
    # A message may quote bytes of a damaged file.
    return text.decode(errors="replace")


def items_of(pointer: Any) -> Iterator[Any]:
    """Of a list that ends with null."""
    return itertools.takewhile(lambda item: isinstance(item, bytes) or item, pointer)


def buffers(arrays: Sequence[Array | None]) -> Any:
    """A C array of buffers, which keeps these contiguous arrays alive."""
    result: Any = (Buffer * len(arrays))(*(Buffer() if x is None else Buffer(x.ctypes.data, x.nbytes) for x in arrays))
    result.arrays = arrays
    return result


def memory_at(address: int, count: int) -> Array:
    """So many bytes, not copied."""
    return np.ctypeslib.as_array(ctypes.cast(address, POINTER(ctypes.c_uint8)), (count,))


def empty_storage(dtype: str, count: int) -> Array:
    return np.zeros((count * DATA_TYPES[dtype].bits + 7) // 8, np.uint8)


def convert(count: int, source_type: str, source: Array, target_type: str, target: Array) -> Array:
    source_number, target_number = DATA_TYPES[source_type].number, DATA_TYPES[target_type].number
    call("dmlrefConvert", count, source_number, buffers([source]), target_number, buffers([target]))
    return target


def encoded(values: Array, dtype: str) -> Array:
    """Values in a type's carrier, as that type stores them."""
    values = np.require(values, carrier_of(dtype), ["C_CONTIGUOUS", "ALIGNED"])
    if not is_carried(dtype):
        return values
    return convert(values.size, type_named(values.dtype), values, dtype, empty_storage(dtype, values.size))


def decoded(storage: Array, dtype: str, count: int) -> Array:
    """The inverse of `encoded`."""
    carrier = carrier_of(dtype)
    if not is_carried(dtype):
        return storage.reshape(-1).view(carrier)[:count]
    return convert(count, dtype, storage, type_named(carrier), np.empty(count, carrier))
