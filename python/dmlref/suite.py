"""Case files, and folders of them."""

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import command, native
from .arrays import DATA_TYPES, Array
from .case import CASES_FORMAT, Case
from .errors import Error, Unsupported
from .files import PathLike, ValuesWriter, write_document

TYPE_NAMES = {dtype.number: name for name, dtype in DATA_TYPES.items()}
Test = TypeVar("Test", bound=Callable[..., Any])


class CaseFile:
    def __init__(self, path: Path) -> None:
        self.handle = ctypes.POINTER(native.CaseFile)()
        native.call("dmlrefOpenCases", os.fsencode(path), ctypes.byref(self.handle))
        weakref.finalize(self, native.library().dmlrefCloseCases, self.handle)
        self.names = list(map(native.text_of, native.items_of(self.handle.contents.names)))

    def load(self, position: int, folders: Sequence[Path]) -> Case:
        allowed = (ctypes.c_char_p * (len(folders) + 1))(*map(os.fsencode, folders))
        loaded = ctypes.POINTER(native.Case)()
        native.call("dmlrefLoadCase", self.handle, position, allowed, ctypes.byref(loaded))
        try:
            return Case(
                json.loads(loaded.contents.json), copied(loaded.contents.inputs), copied(loaded.contents.expected)
            )
        finally:
            native.library().dmlrefFreeCase(loaded)


def copied(pointers: Any) -> dict[str, Array]:
    buffers = {}
    for values in (pointer.contents for pointer in native.items_of(pointers)):
        dtype = TYPE_NAMES[values.dataType]
        storage = native.memory_at(values.buffer.data, (values.count * DATA_TYPES[dtype].bits + 7) // 8).copy()
        buffer = native.decoded(storage, dtype, values.count)
        if values.ignored is not None:
            buffer = np.ma.array(buffer, mask=native.memory_at(values.ignored, values.count) != 0)
        buffers[native.text_of(values.name)] = buffer
    return buffers


def json_files(path: Path) -> list[Path]:
    """The file itself, or those in and below a folder. Links are followed, each folder once."""
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    seen = set()
    for folder, children, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            children.clear()
            continue
        seen.add(real)
        children.sort()
        files += [Path(folder, name) for name in sorted(names) if name.lower().endswith(".json")]
    return files


class Suite:
    """Cases in the order of their files. Each is decoded when it is asked for, so a suite may be larger than memory."""

    def __init__(self, paths: Sequence[Path], pattern: str, allowed_folders: Sequence[Path]) -> None:
        self._folders = [path.absolute() if path.is_dir() else path.absolute().parent for path in paths]
        self._folders += [folder.absolute() for folder in allowed_folders]
        self._places: dict[str, tuple[CaseFile, int]] = {}
        for path in paths:
            files = [CaseFile(file.absolute()) for file in json_files(path)]
            if not any(file.names for file in files):
                raise Error(f"{path} holds no cases")
            for file in files:
                for position, name in enumerate(file.names):
                    if name in self._places:
                        raise Error(f"{path}: two cases have the name {name}")
                    if fnmatchcase(name, pattern):
                        self._places[name] = file, position
        if not self._places:
            raise Error(f"no case has a name like {pattern}")

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, name: str) -> Case:
        file, position = self._places[name]
        return file.load(position, self._folders)

    def __iter__(self) -> Iterator[Case]:
        return (self[name] for name in self._places)


def read_suite(*paths: PathLike, filter: str = "*", allow_folders: Sequence[PathLike] = ()) -> Suite:
    """The cases of these files and folders, by default the shipped ones, whose names match the pattern `filter`.

    A case's .npy files must lie within the folders given, or within `allow_folders`.
    """
    return Suite([*map(Path, paths)] or [command.shipped_suite()], filter, [*map(Path, allow_folders)])


def write_suite(path: PathLike, cases: Iterable[Case]) -> None:
    """Writes one case file. Large tensors go to a folder beside it."""
    path = Path(path)
    written = [case.to_json(ValuesWriter.beside(path)) for case in cases]
    if len({case["name"] for case in written}) < len(written):
        raise Error(f"{path}: the cases' names must differ")
    write_document(path, {"format": CASES_FORMAT, "cases": written})


def generate_suite(folder: PathLike, **options: object) -> Suite:
    """Runs `dmlref generate`. The options are its flags: `operator=["GEMM", "REDUCE"], seed=7, no_strides=True`."""
    arguments = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            arguments += [flag] if value is True else [] if value is False or value is None else [f"{flag}={value}"]
    command.output_of("generate", f"--out={os.fspath(folder)}", *arguments)
    return read_suite(folder)


def parametrize(suite: Suite | PathLike, filter: str = "*") -> Callable[[Test], Test]:
    """Runs a pytest test once for each valid case, which it gets as `case`. `Unsupported` skips it."""
    import pytest

    cases = suite if isinstance(suite, Suite) else read_suite(suite)
    names = [name for name in cases.names if fnmatchcase(name, filter)]
    if not names:
        raise Error(f"no case has a name like {filter}")

    def decorate(test: Test) -> Any:
        @functools.wraps(test)
        def with_loaded_case(*arguments: object, case: str, **fixtures: object) -> None:
            __tracebackhide__ = True
            loaded = cases[case]
            if loaded.is_invalid:
                pytest.skip("an invalid desc")
            try:
                test(*arguments, case=loaded, **fixtures)
            except Unsupported as reason:
                pytest.skip(str(reason))

        return pytest.mark.parametrize("case", names)(with_loaded_case)

    return decorate
