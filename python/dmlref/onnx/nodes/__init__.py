"""ONNX's operators in terms of DirectML's. Where the two differ, these follow ONNX."""

from . import attention, einsum, elementwise, indexing, layers, movement, quantized, recurrent, reduction  # noqa: F401
from .node import Tensor
from .translator import Translator

__all__ = ["Tensor", "Translator"]
