"""Times dmlref's two precisions beside ONNX Runtime and PyTorch, and prints a Markdown table."""

import argparse
import json
import tempfile
from math import prod
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import onnxruntime
import torch
from peers import PEERS, Peer, onnxruntime_call, torch_call
from suites import SUITES
from timing import PRECISIONS, dmlref_ms, median_ms, print_headings, print_row, write_case

ROOT = Path(__file__).resolve().parents[2]
HEADINGS = ["reference ms", "fast ms", "ORT ms", "PyTorch ms", "reference / PyTorch", "reference / ORT", "fast / ORT"]


def case_ms(case: dict[str, Any], precision: str, repeats: int, options: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return dmlref_ms(options.dmlref, write_case(Path(folder), case), precision, options.threads, repeats)


def peak_flops_per_ms(dtype: torch.dtype, precision: str, options: argparse.Namespace) -> float:
    """The best that PyTorch's BLAS or dmlref reaches on a large product. Which leads depends on the processor."""
    side = 2048
    a, result = torch.rand(2, side, side, dtype=dtype)
    tensors = {f"{name}Tensor": {"DataType": "FLOAT32", "Sizes": [side, side]} for name in ("A", "B", "Output")}
    desc = tensors | {"TransA": "NONE", "TransB": "NONE", "Alpha": 1, "Beta": 0}
    ours = case_ms({"name": "peak", "type": "GEMM", "desc": desc}, precision, 9, options)
    return 2 * side**3 / min(ours, *(median_ms(lambda: torch.matmul(a, a, out=result), 0) for _ in range(2)))


def least_memory_ms(case: dict[str, Any], peer: Peer) -> float:
    """The time to read as many floats as the workload reads and to write as many as it writes, from the same caches."""
    written = sum(
        prod(value["Sizes"]) for name, value in case["desc"].items() if name.endswith("Tensor") and "Output" in name
    )
    source, target = torch.ones(max(sum(map(prod, peer.shapes)), written)), torch.ones(written)
    return median_ms(lambda: (target.copy_(source[:written]), source[written:].sum()), 0.05)


def measure(case: dict[str, Any], peer: Peer, options: argparse.Namespace) -> list[float]:
    """The best median of several rounds. The contenders take turns, so that a busy moment hits them alike."""
    rounds = []
    for _ in range(options.rounds):
        ort = median_ms(onnxruntime_call(peer, options.threads), options.seconds)
        repeats = max(5, int(options.seconds * 1e3 / ort))
        ours = [case_ms(case, precision, repeats, options) for precision in PRECISIONS]
        rounds.append([*ours, ort, median_ms(torch_call(peer), options.seconds)])
    return [min(times) for times in zip(*rounds, strict=True)]


def time_file(options: argparse.Namespace) -> None:
    """Beside ONNX Runtime in float32 and PyTorch in float64."""
    peaks = [peak_flops_per_ms(torch.float64, "reference", options), peak_flops_per_ms(torch.float32, "fast", options)]
    print(f"Peak: {peaks[0] / 1e6:.0f} GFLOP/s in float64, {peaks[1] / 1e6:.0f} in float32\n")
    print_headings("workload", *HEADINGS, "reference, of peak", "fast, of peak")
    ratios = []
    for case in json.loads(Path(options.cases).read_text(encoding="utf-8-sig"))["cases"]:
        if options.filter not in case["name"]:
            continue
        peer = PEERS[case["type"].removeprefix("DML_OPERATOR_")](case["desc"])
        reference, fast, ort, pytorch = measure(case, peer, options)
        ratios.append([reference / pytorch, reference / ort, fast / ort])
        memory = least_memory_ms(case, peer)
        shares = [
            f"{max(peer.flops / peak, memory) / ms:.0%} {'arithmetic' if peer.flops / peak > memory else 'memory'}"
            for peak, ms in zip(peaks, (reference, fast), strict=True)
        ]
        print_row(case["name"], reference, fast, ort, pytorch, *ratios[-1], *shares)
    print_row("**geometric mean**", *[""] * 4, *map(geometric_mean, zip(*ratios, strict=True)), "", "")
    print_row("**worst**", *[""] * 4, *map(max, zip(*ratios, strict=True)), "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="?",
        default=ROOT / "data/bench/workloads.json",
        help='"operators", "models", "judging" or a case file',
    )
    parser.add_argument("--dmlref", type=Path, default=ROOT / "build/bin/dmlref")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each contender in each round")
    parser.add_argument("--filter", default="", help="only the workloads whose name contains this")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    print(f"{options.threads} threads; ONNX Runtime {onnxruntime.__version__}; PyTorch {torch.__version__}\n")
    SUITES.get(options.cases, time_file)(options)


if __name__ == "__main__":
    main()
