"""What runs a model: `backend(model, feeds)` returns every output of the model, by name."""

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import onnx
from numpy.typing import NDArray

from dmlref.errors import Error

from .onnxruntime import OnnxRuntime
from .worker import OnnxRuntimeNode, OpenVino

Backend: TypeAlias = Callable[[onnx.ModelProto, dict[str, NDArray[Any]]], Mapping[str, Any]]

BUILT_IN: dict[str, Callable[..., Backend]] = {
    "onnxruntime": OnnxRuntime,
    "onnxruntime-node": OnnxRuntimeNode,
    "openvino": OpenVino,
}


def open_backend(text: str, options: Mapping[str, str] | None = None, fall_back: bool = True) -> Backend:
    """`onnxruntime:cuda`, `openvino:GPU` and the like, or `module:function` for a backend of one's own.

    Without `fall_back`, ONNX Runtime refuses what the provider lacks, and does not run it on the CPU instead.
    """
    name, _, detail = text.partition(":")
    if name in BUILT_IN:
        keywords = {} if name == "openvino" else {"fall_back": fall_back}
        return BUILT_IN[name](detail or "CPU", options, **keywords)
    if not detail:
        raise Error(f"unknown backend {text!r}: give {', '.join(BUILT_IN)}, or MODULE:FUNCTION")
    if options:
        raise Error(f"the backend {text!r} takes no options")
    sys.path.append(os.getcwd())
    try:
        backend: Backend = getattr(importlib.import_module(name), detail)
    except (ImportError, AttributeError) as error:
        raise Error(f"cannot load the backend {text!r}: {error}") from error
    return backend


def describe(backend: Backend) -> str:
    return str(getattr(backend, "description", None) or getattr(backend, "__name__", type(backend).__name__))


__all__ = ["Backend", "OnnxRuntime", "OnnxRuntimeNode", "OpenVino", "describe", "open_backend"]
