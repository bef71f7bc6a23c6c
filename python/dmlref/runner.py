"""Turns a Python function into a backend for `dmlref check --backend`. This needs no native library."""

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from .arrays import Json
from .case import CASES_FORMAT, RESULTS_FORMAT, Case
from .errors import Error, Unsupported
from .files import PathLike, ValuesReader, ValuesWriter, write_document
from .suite import json_files

# Returns the case's one output, or its outputs by name, in their logical shapes. Raises Unsupported to skip the case.
Backend: TypeAlias = Callable[[Case], object]


class Refused(Error):
    """A backend that validates descs raises this for an invalid one."""


def result_of(function: Backend, written: Json, reader: ValuesReader, writer: ValuesWriter, validates: bool) -> Json:
    result = {"name": written["name"]}
    try:
        case = Case.from_json(written, reader)
        if "inputs" not in written and not validates:
            raise Unsupported("the runner does not validate descs")
        return result | {"outputs": case.values_json(case.output_buffers(function(case)), writer)}
    except Refused as reason:
        return result | {"error": "E_INVALIDARG", "message": str(reason)}
    except (Unsupported, NotImplementedError) as reason:
        return result | {"unsupported": (str(reason) or "not implemented").splitlines()[0]}
    except Exception as error:  # It fails this case only.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return result | {"error": "E_FAIL", "message": f"{error!r} at {Path(place.filename).name}:{place.lineno}"}


def declaration(backend: str, profile: str | None) -> Json:
    return {"backend": backend} | ({"profile": profile} if profile else {})


def serve(function: Backend, backend: str = "Python", profile: str | None = None, validates: bool = False) -> None:
    """Answers dmlref's cases until stdin ends. `profile` declares the backend's arithmetic.

    Invalid descs are skipped, unless the function `validates`. Whatever it prints goes to stderr.
    """
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding="utf-8") as answers, contextlib.redirect_stdout(sys.stderr):
        os.dup2(2, 1)
        greeting = {"format": "dmlref-runner/1", "npy": True} | declaration(backend, profile)
        print(json.dumps(greeting), file=answers, flush=True)
        for line in sys.stdin.buffer:
            written = json.loads(line)
            folder = written.pop("npyFolder", None)
            result = result_of(function, written, ValuesReader(), ValuesWriter(folder and Path(folder)), validates)
            print(json.dumps(result), file=answers, flush=True)


def write_results(
    function: Backend,
    paths: Sequence[PathLike],
    out: PathLike,
    backend: str = "Python",
    profile: str | None = None,
    validates: bool = False,
) -> None:
    """Runs case files that dmlref wrote, and writes a result file for `dmlref compare` on another machine."""
    writer = ValuesWriter.beside(Path(out))
    results = []
    for path in map(Path, paths):
        for file in json_files(path):
            document = json.loads(file.read_bytes())
            if document.get("format") != CASES_FORMAT:
                continue
            if Path(out).exists() and file.samefile(out):
                raise Error(f"{out} is one of the case files: the results need another name")
            reader = ValuesReader(file.parent, [path, file.parent, file.resolve().parent])
            results += [result_of(function, written, reader, writer, validates) for written in document["cases"]]
    if not results:
        raise Error(f"{', '.join(map(str, paths))} holds no cases")
    write_document(Path(out), {"format": RESULTS_FORMAT} | declaration(backend, profile) | {"results": results})
