"""A model's inputs: checked against it, read from files, or made up."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from dmlref.arrays import Array, to_host
from dmlref.errors import Error

from . import loading
from .model import MOST_TENSOR_MIB, Model

USUAL_SIZE = 16


def declared_type(model: Model, name: str) -> np.dtype[Any] | None:
    """None for a sequence or a map."""
    element_type = model.inputs[name].type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(element_type) if element_type in helper.get_all_tensor_dtypes() else None


def checked_feeds(model: Model, feeds: Mapping[str, Any]) -> dict[str, Any]:
    required = [name for name in model.inputs if name not in model.weights]
    if unknown := [name for name in feeds if name not in model.inputs]:
        raise Error(f"{model.label} has no input {unknown[0]!r}: its inputs are {', '.join(map(repr, required))}")
    if missing := [name for name in required if name not in feeds]:
        raise Error(f"{model.label}: the feeds lack {', '.join(map(repr, missing))}")
    return {name: checked_feed(model, name, feed) for name, feed in feeds.items()}


def checked_feed(model: Model, name: str, feed: Any) -> Any:
    dtype, tensor = declared_type(model, name), model.inputs[name].type.tensor_type
    if dtype is None:
        return feed
    if not isinstance(feed, np.ndarray) and hasattr(feed, "__dlpack__"):
        values, found = to_host(feed)
        is_same = found == ("UINT8" if dtype == np.bool_ else dtype.name.upper())
        feed = values.astype(dtype) if is_same else values
    array = np.asarray(feed, dtype if isinstance(feed, list | int | float) or dtype.kind == "O" else None)
    if array.dtype.kind == "V" and array.dtype.isbuiltin != 2 and array.itemsize == dtype.itemsize:
        array = array.view(dtype)  # how .npz holds the types that NumPy lacks
    if array.dtype.newbyteorder("=") != dtype:
        raise Error(f"{model.label}: the feed {name!r} is {array.dtype}, but the input is {dtype}")
    sizes = [dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim]
    fits = len(sizes) == array.ndim and all(
        size in (None, found) for size, found in zip(sizes, array.shape, strict=True)
    )
    if tensor.HasField("shape") and not fits:
        raise Error(f"{model.label}: the feed {name!r} has the sizes {list(array.shape)}, but the input has {sizes}")
    return np.asarray(array, dtype, order="C")


def read_feeds(model: Model, path: Path) -> dict[str, Any]:
    """An .npz archive, or a folder of input_0.pb and so on, as ONNX's tests and model zoo have."""
    try:
        if path.is_dir():
            required = [name for name in model.inputs if name not in model.weights]
            tensors = [onnx.load_tensor(path / f"input_{index}.pb") for index in range(len(required))]
            for tensor in tensors:
                loading.check_tensor(tensor, None)
            return {t.name or name: numpy_helper.to_array(t) for name, t in zip(required, tensors, strict=True)}
        if not path.is_file() or not zipfile.is_zipfile(path):
            raise Error("it must be an .npz archive, or a folder with input_0.pb")
        with np.load(path) as archive:
            return dict(archive)
    except (Error, OSError, ValueError, MemoryError, DecodeError, zipfile.BadZipFile) as error:
        raise Error(f"{path}: {error}") from error


def size_named(name: str, is_first: bool, sizes: Mapping[str, int]) -> int:
    if name in sizes:
        return sizes[name]
    if "+" in name:
        return sum(size_named(term.strip(), False, sizes) for term in name.split("+"))
    if name == "total_sequence_length":
        return size_named("past_sequence_length + sequence_length", False, sizes)
    return 1 if "batch" in name.lower() or is_first and len(name) <= 1 else USUAL_SIZE


def random_feeds(
    model: Model, sizes: Mapping[str, int], seed: int, most_mib: int = MOST_TENSOR_MIB
) -> dict[str, Array]:
    """`sizes` are those of named dimensions."""
    inputs = {name: item.type.tensor_type for name, item in model.inputs.items() if name not in model.weights}
    names = {
        term.strip()
        for t in inputs.values()
        for dim in t.shape.dim
        for term in [dim.dim_param, *dim.dim_param.split("+")]
    }
    if unknown := sizes.keys() - names:
        raise Error(
            f"{model.label} has no dimension {min(unknown)!r}: it has {', '.join(sorted(names - {''})) or 'none'}"
        )
    generator, feeds = np.random.default_rng(seed), {}
    for name, tensor in inputs.items():
        dtype = declared_type(model, name)
        if dtype is None or dtype.kind in "Oc" or not tensor.HasField("shape"):
            raise Error(f"{model.label}: the input {name!r} is no tensor of numbers with a rank, so it needs a feed")
        shape = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else size_named(dim.dim_param, axis == 0, sizes)
            for axis, dim in enumerate(tensor.shape.dim)
        ]
        if loading.byte_size(tensor.elem_type, shape) > most_mib * 2**20 or len(shape) > 32:
            raise Error(f"{model.label}: the input {name!r} has the sizes {shape}: the limit is {most_mib} MiB")
        if "float" in dtype.name:
            feeds[name] = generator.standard_normal(shape, np.float32).astype(dtype)
        else:
            feeds[name] = generator.integers(*integer_range(model, name, dtype), shape).astype(dtype)
    return feeds | cache_lengths(model, feeds)


def integer_range(model: Model, name: str, dtype: np.dtype[Any]) -> tuple[int, int]:
    """Integers mostly index something: token ids fill their table, a mask is all ones, and the rest are 0 or 1."""
    readers = [model.nodes[index] for index in model.readers[name]]
    tables = [
        model.weights[n.input[0]] for n in readers if n.op_type.startswith("Gather") and n.input[0] in model.weights
    ]
    if tables:
        return 0, max(min(min(table.dims, default=1) if len(table.dims) != 2 else table.dims[0] for table in tables), 1)
    if "mask" in name.lower():
        return 1, 2
    return (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max) + 1) if dtype in (np.int8, np.uint8) else (0, 2)


def cache_lengths(model: Model, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Where GroupQueryAttention's lengths are inputs of the model, they must agree with its tensors."""
    for node in model.nodes:
        if node.op_type == "GroupQueryAttention" and len(node.input) > 6 and feeds.keys() >= set(node.input[5:7]):
            past = feeds[node.input[3]].shape[2:3] if node.input[3] in feeds else ()
            new = next((feed.shape[1] for feed in feeds.values() if feed.ndim in (2, 3)), 1)
            total = sum(past) + new
            return {
                name: np.full_like(feeds[name], n) for name, n in zip(node.input[5:7], (total - 1, total), strict=True)
            }
    return {}
