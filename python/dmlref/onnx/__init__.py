"""ONNX in and out: judge a backend on a model, turn a model into a case, and run cases on an ONNX backend."""

from dmlref.errors import Error

try:
    import onnx as _onnx  # noqa: F401
except ImportError as error:
    raise Error(f"this needs the Python package onnx, as in `pip install 'dmlref[onnx]'`: {error}") from error

from .backends import Backend, OnnxRuntime, OnnxRuntimeNode, OpenVino
from .check import check_model
from .convert import model_to_case
from .export import case_to_model, run_case
from .result import ModelResult, NodeResult

__all__ = [
    "Backend",
    "ModelResult",
    "NodeResult",
    "OnnxRuntime",
    "OnnxRuntimeNode",
    "OpenVino",
    "case_to_model",
    "check_model",
    "model_to_case",
    "run_case",
]
