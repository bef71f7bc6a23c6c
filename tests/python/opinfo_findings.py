"""Why PyTorch's CPU kernels do not pass on some samples of its OpInfo database. docs/python.md has the counts."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Finding(NamedTuple):
    explanation: str
    statuses: str
    # Patterns of "operator type direction", without "nn.functional.".
    samples: list[str]


FINDINGS = [
    # opinfo.py gives these two statuses only where a verdict bears them out.
    Finding("the kernel computes in its narrow type, and passes once that is declared", "narrow", ["*"]),
    Finding("a true value overflows its type, as after a division by 0", "overflow", ["*"]),
    Finding(
        "autograd divides by the input, but shows a tracer products alone",
        "fail",
        ["*cumprod * backward", "masked.prod float16 backward"],
    ),
    Finding(
        "saved statistics have another type or shape than PyTorch's own meta kernel says",
        "error",
        ["native_layer_norm *16 forward", "native_batch_norm * forward"],
    ),
    Finding(
        "the gradient of a group of one or two elements is about 0, and what remains is cancellation",
        "fail inconclusive",
        ["*layer_norm * backward", "*batch_norm *16 backward", "group_norm *16 backward"],
    ),
    Finding(
        "the gradient of a norm is a difference that cancels, or has a pole, at the precision of a narrow type",
        "inconclusive",
        ["normalize *16 backward", "cosine_similarity *16 backward"],
    ),
    Finding(
        "equal values may come in any order",
        "inconclusive",
        ["sort * *", "msort * *", "argsort * *", "topk * *"],
    ),
    Finding(
        "the sample holds NaN, of which DirectML's maximum may make anything",
        "inconclusive",
        ["masked.a*m* * forward", "masked.norm * forward"],
    ),
    Finding("the sample shifts by more bits than there are", "inconclusive", ["bitwise_*_shift * forward"]),
]


def explanation_of(operator, type_name, direction, status):
    sample = f"{operator.removeprefix('nn.functional.')} {type_name} {direction}"
    for finding in FINDINGS:
        if status in finding.statuses.split() and any(fnmatchcase(sample, pattern) for pattern in finding.samples):
            return finding.explanation
    return None
