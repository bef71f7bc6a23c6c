#!/usr/bin/env python3
"""Runs dmlref's cases on PyTorch: an example of plugging a backend in.

    dmlref check suite --backend "python3 runner.py --device cuda"

On a machine without dmlref, write a result file there and judge it elsewhere:

    python3 runner.py --device cuda suite --out results.json
    dmlref compare suite results.json
"""

import argparse
import sys
from pathlib import Path

# The package lies there in a checkout, and in an installed tree.
sys.path.insert(1, str(Path(__file__).resolve().parents[2] / "python"))

import elementwise
import layers
import movement
import products
import sequences
import torch
from call import Call, Operator

import dmlref

OPERATORS: dict[str, Operator] = {
    name: operator
    for family in (elementwise, layers, movement, products, sequences)
    for name, operator in family.OPERATORS.items()
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, help="case files, or folders of them")
    parser.add_argument("--out", type=Path, help="the result file for those cases")
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu (the default), cuda, cuda:1, ...")
    parser.add_argument("--tf32", action="store_true", help="let CUDA round the factors of float32 products to TF32")
    parser.add_argument("--fast-accumulation", action="store_true", help="let CUDA keep float8 products' sums short")
    arguments = parser.parse_args()
    if bool(arguments.cases) != bool(arguments.out):
        parser.error("case files and --out go together")

    # PyTorch's defaults allow TF32 in convolutions, and sums of narrow products in their own type.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = arguments.tf32
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    device = arguments.device
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    switches = ", TF32" * arguments.tf32 + ", fast accumulation" * arguments.fast_accumulation
    backend = f"PyTorch {torch.__version__}, {processor}{switches}"

    @dmlref.node_by_node
    def run(case: dmlref.Case) -> object:
        if case.operator not in OPERATORS:
            raise dmlref.Unsupported("the runner lacks this operator")
        call = Call(case, device, arguments.fast_accumulation)
        return call.results(OPERATORS[case.operator](call))

    if arguments.cases:
        dmlref.write_results(run, arguments.cases, arguments.out, backend)
    else:
        dmlref.serve(run, backend)


if __name__ == "__main__":
    main()
