"""Single operators that ONNX's node tests do not reach, held to ONNX Runtime's CPU provider."""

from functools import partial

import attention
import quantized
import variants
from builder import Network, compare_with_cpu
from outcome import Outcome, Status, Test
from runner import FUSED, UNFUSED, Provider, Runner

FLOATS = ["float32", "float16"]
MODES = {"fused": FUSED, "unfused": UNFUSED}


def run(network: Network, dtypes: list[str], modes: dict[str, Provider], runner: Runner) -> Outcome:
    for dtype in dtypes:
        for mode, provider in modes.items():
            outcome = compare_with_cpu(network, dtype, provider, runner)
            if outcome.status != Status.PASSED:
                return Outcome(outcome.status, f"{dtype}, {mode}: {outcome.detail}")
    return Outcome(Status.PASSED)


def tests() -> dict[str, Test]:
    groups = [
        (attention.NETWORKS | quantized.NETWORKS | variants.NETWORKS, FLOATS, MODES),
        (attention.UNFUSED_NETWORKS, FLOATS, {"unfused": UNFUSED}),
        (quantized.FLOAT32_NETWORKS, ["float32"], MODES),
    ]
    return {
        name: partial(run, network, dtypes, modes)
        for networks, dtypes, modes in groups
        for name, network in networks.items()
    }
