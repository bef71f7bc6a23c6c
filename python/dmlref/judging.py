"""Judges a result by a PyTorch function, by one DirectML operator or by a case."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import table
from .arrays import carrier_of, is_float, to_host
from .case import Case, by_slot, list_fields
from .errors import Error
from .files import PathLike
from .graph import Graph, Output
from .verdict import Verdict

Reference: TypeAlias = Callable[..., Any] | str | Case


def operator_case(operator: str, /, name: str | None = None, **fields: Any) -> Case:
    """A case of one operator, by DirectML's names, with arrays for its input tensors.

    Output sizes and types are inferred, and fields with a usual value may be left out.
    """
    graph = Graph()
    node = graph.add(operator, fields)[0]
    inputs = {slot: graph.data[x.source] for slot, x in by_slot(node.inputs, list_fields(node.desc)).items()}
    return Case({"name": name or node.operator, "type": f"DML_OPERATOR_{node.operator}", "desc": node.desc}, inputs)


def run(operator: str, /, **fields: Any) -> Any:
    """The reference's output for such a case; of several, a dict by field."""
    outputs = operator_case(operator, **fields).compute()
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def case_for_result(operator: str, fields: Mapping[str, Any], actual: object) -> Case:
    """The result says which optional outputs there are, and which types where the desc has a choice."""
    entry = table.entry_of(operator)
    results = actual if isinstance(actual, Mapping) else {entry["outputs"][0]: actual}
    asked: dict[str, Any] = {}
    for name in results.keys() & set(entry["outputs"]) - fields.keys():
        if name.endswith("Tensors"):
            asked[name] = [Output(to_host(piece)[0].shape) for piece in results[name]]
            continue
        dtype = to_host(results[name])[1]
        tied = [fields[peer] for group in entry["sameType"] if name in group for peer in group if peer in fields]
        if tied:
            given = to_host(tied[0][0] if isinstance(tied[0], list | tuple) else tied[0])[1]
            asked[name] = Output(
                dtype=given if carrier_of(given) == carrier_of(dtype) and dtype == "FLOAT32" else dtype
            )
        else:
            types = next(field["types"] for field in entry["fields"] if field["name"] == name)
            asked[name] = Output(dtype=dtype if dtype in types or is_float(dtype) else None)
    return operator_case(operator, **fields, **asked)


def prepare(
    actual: object, reference: Reference, inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Case, object]:
    """The case, and the result as it takes it."""
    if callable(reference):
        from .pytorch import trace_for_result

        return trace_for_result(actual, reference, inputs, keywords)
    if isinstance(reference, str) and not inputs:
        return case_for_result(reference, keywords, actual), actual
    if isinstance(reference, Case) and not inputs and not keywords:
        return reference, actual
    raise Error(
        f"the reference is a {type(reference).__name__}: it must be a PyTorch function with its inputs, "
        "an operator's name with its fields as keywords, or a Case alone"
    )


def judge(
    actual: object,
    reference: Reference,
    /,
    *inputs: Any,
    profile: PathLike = "default",
    save_failure: PathLike | None = None,
    **keywords: Any,
) -> Verdict:
    """Is `actual` what `reference(*inputs, **keywords)` means, but for rounding?

    `reference` is a PyTorch function or module, which is traced and not run; or the name of a DirectML operator, with
    its fields as keywords; or a Case. `profile` declares shortcuts in the arithmetic, as --profile does. Unless the
    result passes, the case is written to `save_failure`, and the result beside it.
    """
    case, outputs = prepare(actual, reference, inputs, keywords)
    verdict = case.judge(outputs, profile)
    if not verdict and save_failure is not None:
        case.save(save_failure, outputs)
    return verdict


def assert_close(
    actual: object,
    reference: Reference,
    /,
    *inputs: Any,
    profile: PathLike = "default",
    save_failure: PathLike | None = None,
    **keywords: Any,
) -> None:
    """Like `judge`, but raises AssertionError with the verdict unless that is a pass."""
    __tracebackhide__ = True
    verdict = judge(actual, reference, *inputs, profile=profile, save_failure=save_failure, **keywords)
    if not verdict:
        raise AssertionError(repr(verdict))
