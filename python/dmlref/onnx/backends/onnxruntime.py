"""ONNX Runtime's Python package, with any of its providers."""

import ctypes
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from dmlref.errors import Error

from .exchange import failure, from_bytes, to_bytes

NO_FALLBACK = "session.disable_cpu_ep_fallback"


class OnnxRuntime:
    """`provider` is a name such as "CUDAExecutionProvider", or just "cuda". `options` are that provider's."""

    def __init__(self, provider: str = "CPU", options: Mapping[str, str] | None = None, fall_back: bool = True) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
        except ImportError as error:
            raise Error(f"the backend onnxruntime needs the Python package of that name: {error}") from error
        onnxruntime.disable_telemetry_events()
        available = onnxruntime.get_available_providers()
        matches = [name for name in available if provider.lower() in (name.lower(), _short(name).lower())]
        if not matches:
            raise Error(f"this ONNX Runtime has no provider {provider!r}, only {', '.join(map(_short, available))}")
        self._runtime, self._provider, self._options = onnxruntime, matches[0], dict(options or {})
        self._fall_back = fall_back or _short(self._provider) == "CPU"
        self.description = f"ONNX Runtime {onnxruntime.__version__}, {self._provider}"

    def __call__(self, model: onnx.ModelProto, feeds: dict[str, NDArray[Any]]) -> dict[str, Any]:
        settings = self._runtime.SessionOptions()
        settings.log_severity_level = 4  # errors arrive as exceptions
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        settings.add_session_config_entry(NO_FALLBACK, "0" if self._fall_back else "1")
        names = [output.name for output in model.graph.output]
        try:
            providers = [(self._provider, self._options)]
            session = self._runtime.InferenceSession(model.SerializeToString(), settings, providers, enable_fallback=0)
            if self._provider not in session.get_providers():
                raise RuntimeError(f"{self._provider} did not start")
            if not all(map(_is_numeric, feeds.values())):
                return dict(zip(names, session.run(names, feeds), strict=True))
            values = session.run_with_ort_values(names, {name: self._value(array) for name, array in feeds.items()})
            return {name: _array(value) for name, value in zip(names, values, strict=True)}
        except Exception as error:  # its exceptions have no common base
            raise failure(str(error)) from error

    def _value(self, array: NDArray[Any]) -> Any:
        if array.dtype.isbuiltin == 1:
            return self._runtime.OrtValue.ortvalue_from_numpy(np.asarray(array, order="C"))
        element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        value, data = self._runtime.OrtValue.ortvalue_from_shape_and_type(array.shape, element_type), to_bytes(array)
        ctypes.memmove(value.data_ptr(), data, len(data))
        return value


def _short(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


def _is_numeric(feed: Any) -> bool:
    return isinstance(feed, np.ndarray) and feed.dtype.kind not in "OUS"


def _array(value: Any) -> Any:
    """None for a sequence or a map, which is never judged."""
    if not value.has_value() or not value.is_tensor():
        return None
    if value.element_type() == onnx.TensorProto.STRING:
        return value.numpy()
    size = value.tensor_size_in_bytes()
    return from_bytes(ctypes.string_at(value.data_ptr(), size) if size else b"", value.element_type(), value.shape())
