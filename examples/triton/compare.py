"""Judges the kernels, sound and with planted bugs, by dmlref and by torch.testing.assert_close. Needs an NVIDIA GPU."""

import collections
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import kernels
import torch
import torch.nn.functional as F
from torch import Tensor

import dmlref


class Subject(NamedTuple):
    kernel: Callable[..., Tensor]
    reference: Callable[..., Tensor]
    # The shapes of the inputs, for each size.
    sizes: list[list[tuple[int, ...]]]
    bugs: list[str]
    # Of the first input.
    deviation: float = 1
    mean: float = 0


SUBJECTS = [
    Subject(
        kernels.linear,
        F.linear,
        [[(200, 3072), (776, 3072)], [(72, 14336), (520, 14336)]],
        ["the last 8 terms dropped", "one term lost in the last row", "a bfloat16 accumulator"],
    ),
    Subject(
        kernels.softmax,
        lambda x: x.softmax(-1),
        [[(256, 1000)], [(64, 6000)]],
        ["padded with 0", "the first 32 terms left out of the sum", "the last element is 0"],
    ),
    Subject(
        kernels.layer_norm,
        lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
        [[(256, 1000), (1000,), (1000,)], [(64, 5000), (5000,), (5000,)]],
        ["a mean over the padded width", "the padding counts in the variance", "an epsilon of 1e-3"],
        deviation=0.2,
        mean=0.2,
    ),
    Subject(
        kernels.attention,
        lambda *qkv: F.scaled_dot_product_attention(*(x[None] for x in qkv), is_causal=True, enable_gqa=True)[0],
        [[(8, 300, 64), (2, 300, 64), (2, 300, 64)], [(4, 1025, 64), (2, 1025, 64), (2, 1025, 64)]],
        ["heads swapped", "the last key is never seen", "no rescaling when the maximum grows"],
    ),
]


def accepts(check: Callable[..., None], *arguments: Any, **tolerances: float) -> bool:
    try:
        check(*arguments, **tolerances)
    except AssertionError:
        return False
    return True


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {kernels.triton.__version__}")
    wrong: collections.Counter[tuple[str, bool]] = collections.Counter()
    totals: collections.Counter[bool] = collections.Counter()
    for subject in SUBJECTS:
        for dtype, shapes in itertools.product((torch.float32, torch.float16, torch.bfloat16), subject.sizes):
            torch.manual_seed(0)
            first, *others = (torch.randn(shape, device="cuda") for shape in shapes)
            inputs = [x.to(dtype) for x in (first * subject.deviation + subject.mean, *others)]
            expected = subject.reference(*inputs)
            for bug in ["", *subject.bugs]:
                actual = subject.kernel(*inputs, bug)
                verdict = dmlref.judge(actual, subject.reference, *inputs)
                accepted = {
                    "dmlref.assert_close": verdict.passed,
                    "torch.testing.assert_close": accepts(torch.testing.assert_close, actual, expected),
                    "the same with 1e-2": accepts(torch.testing.assert_close, actual, expected, rtol=1e-2, atol=1e-2),
                }
                totals[bool(bug)] += 1
                wrong.update((judge, bool(bug)) for judge in accepted if accepted[judge] == bool(bug))
                marks = " ".join("accepts" if each else "refuses" for each in accepted.values())
                label = f"{subject.kernel.__name__} {dtype} {shapes[0]} {bug or 'sound'}"
                print(f"{marks}  {verdict.status} at {verdict.error_over_bound:.3g} of the limit: {label}", flush=True)
    for judge in accepted:
        alarms, misses = wrong[judge, False], wrong[judge, True]
        print(f"{judge}: {alarms} false alarms in {totals[False]}, {misses} bugs missed in {totals[True]}")


if __name__ == "__main__":
    main()
