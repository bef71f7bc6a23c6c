"""Single operators that ONNX's node tests do not reach, held to ONNX Runtime's CPU provider."""

from functools import partial

import attention
import quantized
import variants
from builder import Network, compare_with_cpu
from outcome import Outcome, Status, Test
from runner import FUSED, UNFUSED, Runner


def run(network: Network, dtypes: list[str], runner: Runner) -> Outcome:
    for dtype in dtypes:
        for mode, provider in [("fused", FUSED), ("unfused", UNFUSED)]:
            outcome = compare_with_cpu(network, dtype, provider, runner)
            if outcome.status != Status.PASSED:
                return Outcome(outcome.status, f"{dtype}, {mode}: {outcome.detail}")
    return Outcome(Status.PASSED)


def tests() -> dict[str, Test]:
    networks = attention.NETWORKS | quantized.NETWORKS | variants.NETWORKS
    both: dict[str, Test] = {name: partial(run, network, ["float32", "float16"]) for name, network in networks.items()}
    return both | {name: partial(run, network, ["float32"]) for name, network in quantized.FLOAT32_NETWORKS.items()}
