"""The program under test: $DMLREF, or that of the default build."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DMLREF = os.environ.get("DMLREF", str(ROOT / "build/bin/dmlref"))


def output_of(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def spec(*arguments):
    return output_of(DMLREF, "spec", *arguments)
