"""NumPy's types, with those of ml_dtypes that ONNX uses, by DirectML's names."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from dmlref.arrays import type_named
from dmlref.errors import Error, Unsupported


def directml_type(dtype: np.dtype[Any]) -> str:
    try:
        return type_named(dtype)
    except Error:
        raise Unsupported(f"dmlref has no tensors of {'strings' if dtype.kind in 'OUS' else dtype}") from None


def numpy_type(directml: str) -> np.dtype[Any]:
    name = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE"}.get(directml, directml.replace("_", ""))
    return helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name))
