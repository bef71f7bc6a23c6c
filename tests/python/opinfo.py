"""Judges PyTorch's own CPU kernels, forward and backward, on the samples of its OpInfo database.

python tests/python/opinfo.py [--samples N] [--types float32 ...] [OPERATOR ...]
"""

import argparse
import collections
import functools
import itertools
import multiprocessing
import sys
import types
import unittest
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed

import torch
from opinfo_findings import explanation_of
from torch.utils._pytree import tree_leaves, tree_map_only

import dmlref

# The database imports this for the base class of PyTorch's test cases, of which none is used here.
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
with warnings.catch_warnings(action="ignore"):
    from torch.testing._internal.common_methods_invocations import op_db

TYPES = ["float32", "float16", "bfloat16", "int32", "int64", "bool"]
# These need a GPU, or their results are whatever memory held, or random.
LEFT_OUT = (
    "jiterator",
    "empty",
    "new_empty",
    "resize",
    "rand",
    "nn.functional.dropout",
    "nn.functional.feature_alpha_dropout",
)


def name_of(operator):
    return ".".join(filter(None, (operator.name, operator.variant_test_name)))


def copies(arguments):
    """Some operators write to their arguments."""
    return tree_map_only(torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), arguments)


def forward(operator):
    return lambda given, keywords: operator(*given, **keywords)


def backward(operator, weights):
    """The gradients for `weights` as the gradients of the outputs."""

    def gradients(given, keywords):
        outputs = [y for y in tree_leaves(operator(*given, **keywords)) if getattr(y, "requires_grad", False)]
        leaves = [x for x in tree_leaves((given, keywords)) if getattr(x, "requires_grad", False)]
        if not outputs:
            return None
        if not weights:
            weights.extend(torch.randn(y.shape).to(y.dtype) for y in outputs)
        return torch.autograd.grad(outputs, leaves, weights, allow_unused=True)

    return gradients


def outcome_of(function, sample, type_name):
    """A status, and its details."""
    arguments = ((sample.input, *sample.args), sample.kwargs)
    try:
        actual = function(*copies(arguments))
    except (RuntimeError, NotImplementedError):
        return "not run", ""
    results = [y for y in tree_leaves(actual) if y is not None]
    if not all(isinstance(y, torch.Tensor) for y in results) or not any(y.numel() for y in results):
        return "not run", ""
    try:
        verdict = dmlref.judge(actual, function, *copies(arguments))
    except dmlref.Unsupported as reason:
        return "not covered", str(reason)
    except Exception as error:
        return "error", repr(error)
    if verdict.status == "fail" and type_name in ("float16", "bfloat16"):
        narrow = ",".join(f"{part}={type_name}" for part in ("steps", "intermediates", "partials", "accumulator"))
        if dmlref.judge(actual, function, *copies(arguments), profile=narrow).status != "fail":
            return "narrow", verdict.message
    return (
        "overflow" if verdict.status == "inconclusive" and verdict.overflowing_node else verdict.status,
        verdict.message,
    )


def outcomes(operator, type_names, limit):
    """(type, direction, sample, status, details) for each sample, or for `limit` evenly spread ones."""
    for type_name, direction in itertools.product(type_names, ("forward", "backward")):
        dtype, is_backward = getattr(torch, type_name), direction == "backward"
        supported = operator.supported_backward_dtypes("cpu") if is_backward else operator.supported_dtypes("cpu")
        if dtype not in supported or is_backward and not (operator.supports_autograd and dtype.is_floating_point):
            continue
        torch.manual_seed(0)
        samples = list(operator.sample_inputs("cpu", dtype, requires_grad=is_backward))
        for sample in samples[:: -(-len(samples) // limit) or 1]:
            yield (
                type_name,
                direction,
                sample,
                *outcome_of(backward(operator, []) if is_backward else forward(operator), sample, type_name),
            )


def is_covered(operator):
    """Whether any of a few samples can be traced."""
    supported = operator.supported_dtypes("cpu")
    first_type = next((name for name in TYPES if getattr(torch, name) in supported), None)
    found = outcomes(operator, [first_type] if first_type else [], 6)
    forwards = itertools.takewhile(lambda outcome: outcome[1] == "forward", found)
    return any(status not in ("not covered", "not run") for *_, status, _ in forwards)


def survey(position, type_names, limit):
    """Of one entry of the database: the counts by status and explanation, and a text on each sample that is no pass."""
    operator, counts, remarks = op_db[position], collections.Counter(), []
    with warnings.catch_warnings(action="ignore"):
        if operator.name.startswith(LEFT_OUT) or not is_covered(operator):
            return counts, remarks
        counts["operators"] += 1
        for type_name, direction, sample, status, details in outcomes(operator, type_names, limit):
            if status in ("narrow", "overflow", "fail", "inconclusive", "error"):
                status += f": {explanation_of(name_of(operator), type_name, direction, status) or 'UNEXPLAINED'}"
            if status not in ("pass", "not run"):
                remarks.append(f"{name_of(operator)} {type_name} {direction} {status}: {sample.summary()}\n{details}")
            counts[status] += 1
    return counts, remarks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="names in the database; by default all")
    parser.add_argument(
        "--samples", type=int, default=sys.maxsize, help="the most for each operator, type and direction"
    )
    parser.add_argument("--types", nargs="+", default=TYPES)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    chosen = [
        at for at, operator in enumerate(op_db) if operator.name in arguments.operators or not arguments.operators
    ]
    work = functools.partial(survey, type_names=arguments.types, limit=arguments.samples)
    totals = collections.Counter()
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("fork"), torch.set_num_threads, [1]) as pool:
        for done in as_completed([pool.submit(work, position) for position in chosen]):
            counts, remarks = done.result()
            totals += counts
            print(*remarks, sep="\n", end="\n" if remarks else "", flush=True)
    for status, count in totals.most_common():
        print(f"{count:7} {status}")
    sys.exit(any("UNEXPLAINED" in status for status in totals))


if __name__ == "__main__":
    main()
