"""Writes the fuzzers' first inputs and dictionaries below the folder named on the command line."""

import io
import itertools
import json
import random
import re
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
EXTREMES = "-1 0 4294967295 4294967296 9223372036854775807 18446744073709551615 1e308 1e999 null true [] {}".split()

# What the shipped suite does not use.
DIALECT = """\ufeff{"format": "dmlref-cases/1", "cases": [ // a comment\r
  {"name": "a", "type": "dml_operator_join", "executionFlags": ["DESCRIPTORS_VOLATILE"],
   "desc": {"InputTensors": [{"DataType": "float16", "Sizes": [2]}, {"DataType": 2, "Sizes": [2], "Strides": [0]}],
            "OutputTensor": {"DataType": "FLOAT16", "Sizes": [4], "TotalTensorSizeInBytes": 8}, "Axis": 0,},
   "bindingOffsets": {"OutputTensor": 16}, "tolerance": {"ulp": 1, "abs": 0.5},
   "inputs": {"InputTensors": [{"valueCount": 2, "valueStart": 1, "valueDelta": 2}, {"valueCount": 1, "value": NaN}]},
   "expected": {"OutputTensor": [1, null, "nan", "-inf"]}}]}"""
GRAPH = """{"format": "dmlref-cases/1", "cases": [{"name": "g", "inputs": {"x": [1]}, "expected": {"y": [3]},
  "graph": {"inputs": ["x"], "outputs": {"y": "add.OutputTensor"}, "nodes": [
    {"name": "two", "constant": {"DataType": "INT8", "values": [2]}},
    {"name": "add", "type": "ELEMENT_WISE_ADD", "inputs": {"ATensor": "x", "BTensor": "two"},
     "desc": {"ATensor": {"DataType": "INT8", "Sizes": [1]}, "BTensor": {"DataType": "INT8", "Sizes": [1]},
              "OutputTensor": {"DataType": "INT8", "Sizes": [1]}}}]}}]}"""
RESULTS = [
    """{"name": "a", "outputs": {"OutputValueTensor": [2.5, "nan"], "OutputIndexTensor": [0, null]},
        "overruns": ["OutputIndexTensor"], "fingerprint": ""}""",
    '{"name": "a", "error": "E_INVALIDARG", "message": "no", "unsupported": ""}',
]
PROFILE = """\ufefftf32 # a preset\r
approximate-tanh, one-pass-variance; CONVOLUTION: winograd=4
GEMM dml_operator_convolution FLOAT16 BFLOAT16: accumulator=float16, operands=float8-e4m3, partials=bfloat16
half; directml; FLOAT8_E5M2: intermediates=float16 steps=bfloat16 truncation fft"""
EXTENSIONS = ["BFLOAT16", "FLOAT8_E4M3FN", "FLOAT8_E5M2"]


def shortest_cases() -> list[str]:
    """One file's text per operator."""
    cases = [case for path in sorted(ROOT.glob("data/cases/*.json")) for case in json.loads(path.read_bytes())["cases"]]
    cases.sort(key=lambda case: -len(json.dumps(case)))
    by_operator = {case["type"]: case for case in cases if "inputs" in case or "expected" in case}
    return [json.dumps({"format": "dmlref-cases/1", "cases": [case]}) for case in by_operator.values()]


def npy_files() -> list[bytes]:
    files = []
    types = ["<f2", ">f4", "<f8", "|i1", ">u2", "<i8", "|b1", "<c8", "<U2", "i1,f4"]
    layouts = itertools.cycle([((2, 3), "C"), ((2, 1, 3), "F"), ((), "C"), ((0, 4), "F")])
    for element_type, version in itertools.product(types, [1, 2, 3]):
        shape, order = next(layouts)
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, element_type, order), (version, 0))
        files.append(file.getvalue())
    return files


def write(folder: Path, seeds: list[bytes], words: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
    folder.with_suffix(".dict").write_text("".join(json.dumps(word) + "\n" for word in words), encoding="utf-8")


def main(folder: Path) -> None:
    cases = shortest_cases()
    keys = sorted(set(re.findall(r'"\w+"', DIALECT + GRAPH + "".join(RESULTS))))
    texts = [*cases, DIALECT, GRAPH, *RESULTS, *(DIALECT.replace("FLOAT16", name) for name in EXTENSIONS)]
    write(folder / "cases", [text.encode() for text in texts], [*keys, '"inPlace"', *EXTENSIONS, *EXTREMES])
    write(folder / "profile", [PROFILE.encode()], [*re.findall(r"[\w-]+", PROFILE, re.ASCII), *EXTREMES])
    write(folder / "npy", npy_files(), ["'descr'", "'shape'", "'fortran_order'", "True", *EXTREMES])
    # Read from the end: an operator, its first case, the first device, no change.
    write(folder / "operators", [bytes([0, 0, 0, operator]) for operator in range(len(cases))], ["0"])
    generator = random.Random(1)
    write(folder / "graphs", [generator.randbytes(64) for _ in range(300)], ["0"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
