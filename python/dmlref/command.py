"""Finds the native parts: in the installed package, or in the build of the checkout that this file lies in."""

import os
import subprocess
from pathlib import Path

from .errors import Error

PACKAGE = Path(__file__).resolve().parent


def find(*names: str) -> Path:
    """The first of these paths that exists below the folder of the native parts."""
    chosen = os.environ.get("DMLREF_BUILD_DIR")
    # The last is the prefix of `cmake --install`, which puts the package in share/dmlref/python.
    folders = [Path(chosen)] if chosen else [PACKAGE / "prefix", PACKAGE.parents[1] / "build", *PACKAGE.parents[3:4]]
    for folder in folders:
        for name in names:
            if (folder / name).is_file():
                return folder / name
    raise Error(f"{names[0]} is not in {folders[0]}: install dmlref with pip, or set DMLREF_BUILD_DIR to a build of it")


def program() -> Path:
    return find("bin/dmlref")


def library() -> Path:
    return find("lib/dmlref/libdmlref.so", "lib/libdmlref.so")


def shipped_suite() -> Path:
    """The folder of the cases that `dmlref check` runs when given none."""
    return program().parents[1] / "share" / "dmlref" / "cases"


def output_of(*arguments: object) -> str:
    """Runs the `dmlref` command."""
    done = subprocess.run([program(), *map(str, arguments)], capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise Error(done.stderr.strip() or f"dmlref {arguments[0]} ended with status {done.returncode}")
    return done.stdout
