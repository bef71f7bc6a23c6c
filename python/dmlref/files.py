"""Tensors' values in the JSON that dmlref writes and reads: lists, and .npy files for the large ones."""

import contextlib
import hashlib
import json
import math
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from .arrays import Array, Json, carrier_of, converted, is_float
from .errors import Error

PathLike: TypeAlias = str | os.PathLike[str]

NPY_FROM_ELEMENTS = 1024


def plain(value: Any) -> Any:
    """With the numbers that JSON lacks as "inf", "-inf" and "nan"."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_document(path: Path, document: Json) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode() + b"\n")


class ValuesReader:
    """A "sourcePath" is relative to `origin`, and must lead into one of the `allowed` folders, if any are given."""

    def __init__(self, origin: Path = Path(), allowed: Sequence[Path] = ()) -> None:
        self.origin = origin
        self.allowed = [folder.resolve() for folder in allowed]

    def __call__(self, values: Any, dtype: str) -> Array:
        if not isinstance(values, dict):
            number = float if is_float(dtype) else int
            numbers = [0 if value is None else number(value) for value in values]
            return converted(np.array(numbers, float if is_float(dtype) else carrier_of(dtype)), dtype)
        path = self.origin / values["sourcePath"]
        if self.allowed and not any(map(path.resolve().is_relative_to, self.allowed)):
            raise Error(f"sourcePath {path} leads outside the folders given")
        return converted(np.load(path).reshape(-1), dtype)


class ValuesWriter:
    """Without a folder, all values are lists. A "sourcePath" is relative to `origin`."""

    def __init__(self, folder: Path | None = None, origin: Path | None = None) -> None:
        self.folder = folder
        self.origin = origin

    @classmethod
    def beside(cls, path: Path) -> "ValuesWriter":
        return cls(path.with_suffix(".data"), path.parent)

    def __call__(self, buffer: Array) -> Any:
        if self.folder is None or buffer.size < NPY_FROM_ELEMENTS or np.ma.is_masked(buffer):
            return plain(buffer.tolist())
        buffer = np.ascontiguousarray(buffer)
        # Named after its content, so that what an earlier file refers to never changes.
        digest = hashlib.sha256(buffer.data.cast("B")).hexdigest()[:24]
        path = self.folder / f"{buffer.dtype.name}-{digest}.npy"
        with replacing(path) as file:
            np.save(file, buffer)
        return {"sourcePath": str(path if self.origin is None else path.relative_to(self.origin))}
