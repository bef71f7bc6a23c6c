"""What runtimes take and give: arrays as bytes, in which 4-bit elements come in pairs, and errors as text."""

import re
from collections.abc import Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from dmlref.errors import Unsupported

# Neither ONNX Runtime nor OpenVINO has one status for what it does not do, as opposed to what goes wrong.
REFUSAL = re.compile(
    r"not[ _]implemented|(not|n't) support|unsupported|only supports?|no conversion rule|is under development"
    r"|fallback to CPU EP has been explicitly disabled|Provider type for .* is not set| was false\."
    r"|could not find an implementation|exceeds maximum allowed|OpConversionFailure|unknown activation function",
    re.IGNORECASE,
)


def failure(message: str) -> Exception:
    """Without the paths of the machine that built the runtime."""
    text = " ".join(re.sub(r"\S+/(\w+\.(h|cc|cpp|hpp):\d+)", r"\1", message).split())
    return Unsupported(text) if REFUSAL.search(text) else RuntimeError(text)


def to_bytes(array: NDArray[Any]) -> bytes:
    return bytes(numpy_helper.from_array(array).raw_data)


def from_bytes(data: bytes, element_type: int, shape: Sequence[int]) -> NDArray[Any]:
    return numpy_helper.to_array(onnx.TensorProto(data_type=element_type, dims=shape, raw_data=data))
