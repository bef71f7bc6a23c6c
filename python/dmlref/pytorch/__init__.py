"""The PyTorch front end: traces a function into a graph of DirectML's operators. Only this needs PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any

from ..arrays import to_host
from ..case import Case
from ..errors import Mismatch, Unsupported
from . import attention, layers, movement, pointwise, reductions, windows  # noqa: F401 (they register their rules)
from .rules import DECOMPOSITIONS, RULES
from .tracer import Tracer, type_of

__all__ = ["covered_operators", "trace"]


def covered_operators() -> list[str]:
    """The ATen operators that have a translation. Views, and whatever PyTorch composes of these, work too."""
    return sorted({name for name in (*RULES, *DECOMPOSITIONS)})


def leaves_of(result: object) -> dict[str, Any]:
    """By names like "output", "output[1]" and "output['logits']". Tuples and lists are alike."""
    if isinstance(result, Mapping):
        parts = {f"[{key!r}]": result[key] for key in result}
    elif isinstance(result, tuple | list):
        parts = {f"[{index}]": item for index, item in enumerate(result)}
    else:
        return {} if result is None else {"output": result}
    return {
        f"output{key}{name.removeprefix('output')}": leaf
        for key, part in parts.items()
        for name, leaf in leaves_of(part).items()
    }


def case_of(tracer: Tracer, reference: Callable[..., Any], outputs: Mapping[str, Any]) -> Case:
    if wide := [name for name, tensor in outputs.items() if str(tensor.dtype) == "torch.float64"]:
        raise Unsupported(f"the reference's {wide[0]} is float64: dmlref judges float32 and narrower types")
    values = {name: tracer.value_of(tensor) for name, tensor in outputs.items() if tensor.numel() > 0}
    if not values:
        raise Unsupported("the reference returns no elements, so there is nothing to judge")
    return tracer.graph.case(values, getattr(reference, "__name__", type(reference).__name__).strip("<>"))


def trace(reference: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Case:
    """The case that `reference(*inputs, **keywords)` means. Its outputs are "output", or "output[0]" and so on."""
    tracer = Tracer()
    return case_of(tracer, reference, tracer.tensors(leaves_of(tracer.call(reference, inputs, keywords))))


def trace_for_result(
    actual: object, reference: Callable[..., Any], inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Case, dict[str, Any]]:
    """Also holds the result to the reference's structure, shapes and types, and names its arrays."""
    tracer = Tracer()
    outputs = tracer.tensors(leaves_of(tracer.call(reference, inputs, keywords)))
    results = leaves_of(actual)
    if len(results) == len(outputs) == 1:
        results = dict(zip(outputs, results.values(), strict=True))
    if results.keys() != outputs.keys():
        raise Mismatch(
            f"the result has {', '.join(results) or 'nothing'}, but the reference {', '.join(outputs) or 'nothing'}"
        )
    case = case_of(tracer, reference, outputs)
    arrays = {}
    for name, expected in outputs.items():
        values, dtype = to_host(results[name])
        if values.shape != expected.shape:
            raise Mismatch(f"{name} has the shape {list(values.shape)}, but the reference's {list(expected.shape)}")
        if dtype != type_of(expected.dtype):
            raise Mismatch(
                f"{name} is {dtype.lower()}, but the reference's is {type_of(expected.dtype).lower()}: "
                "if that is meant, end the reference with a cast"
            )
        if values.size > 0:
            arrays[name] = values
    return case, arrays
