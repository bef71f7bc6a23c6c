#!/usr/bin/env python3
"""Runs dmlref's cases on PyTorch: an example of plugging a backend in.

    dmlref check suite --backend "python3 runner.py --device cuda"

On a machine without dmlref, write a result file there and judge it elsewhere:

    python3 runner.py --device cuda suite --out results.json
    dmlref compare suite results.json
"""

import argparse
import json
import sys
from pathlib import Path

import elementwise
import layers
import movement
import sequences
import torch
from call import Call, Json, Operator, Unsupported

OPERATORS: dict[str, Operator] = elementwise.OPERATORS | movement.OPERATORS | layers.OPERATORS | sequences.OPERATORS


def run(case: Json, device: torch.device, folder: Path) -> Json:
    """The result of one case."""
    result = {"name": case["name"]}
    name = case.get("type", "GRAPH").removeprefix("DML_OPERATOR_")
    if name not in OPERATORS:
        return result | {"unsupported": "the runner lacks this operator"}
    if "inputs" not in case:
        return result | {"unsupported": "the runner does not validate descs"}
    try:
        call = Call(case, device, folder)
        return result | {"outputs": call.encode(OPERATORS[name](call))}
    except (Unsupported, NotImplementedError) as reason:
        return result | {"unsupported": str(reason).splitlines()[0]}
    except Exception as error:  # it fails this case only
        return result | {"error": "E_FAIL", "message": repr(error)}


def serve(backend: str, device: torch.device) -> None:
    """A greeting, then a line with a result for each line with a case."""
    print(json.dumps({"format": "dmlref-runner/1", "backend": backend}), flush=True)
    for line in sys.stdin.buffer:
        print(json.dumps(run(json.loads(line), device, Path())), flush=True)


def write_results(backend: str, device: torch.device, paths: list[Path], out: Path) -> None:
    files = [file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    results = [run(case, device, file.parent) for file in files for case in json.loads(file.read_bytes())["cases"]]
    out.write_text(json.dumps({"format": "dmlref-results/1", "backend": backend, "results": results}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, help="case files, or folders of them")
    parser.add_argument("--out", type=Path, help="the result file for those cases")
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu (the default), cuda, cuda:1, ...")
    parser.add_argument("--tf32", action="store_true", help="let CUDA round the factors of float32 products to TF32")
    arguments = parser.parse_args()
    if bool(arguments.cases) != bool(arguments.out):
        parser.error("case files and --out go together")

    # PyTorch's defaults allow TF32 in convolutions, and sums of float16 products in float16.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = arguments.tf32
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    device = arguments.device
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    backend = f"PyTorch {torch.__version__}, {processor}{', TF32' if arguments.tf32 else ''}"
    if arguments.cases:
        write_results(backend, device, arguments.cases, arguments.out)
    else:
        serve(backend, device)


if __name__ == "__main__":
    main()
