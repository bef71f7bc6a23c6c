"""The operator table, as `dmlref spec --json` prints it."""

import copy
import functools
import json

from . import command
from .arrays import Json


@functools.cache
def operators() -> dict[str, Json]:
    return {entry["name"]: entry for entry in json.loads(command.output_of("spec", "--json"))["operators"]}


@functools.cache
def entry_of(name: str) -> Json:
    """Shared, so not to be changed. The command resolves all but exact names."""
    known = operators().get(name.removeprefix("DML_OPERATOR_"))
    return known or json.loads(command.output_of("spec", "--json", "--", name))


def spec(name: str) -> Json:
    """An operator's fields, rules and formula, by its DirectML or ONNX name in any letter case."""
    return copy.deepcopy(entry_of(name))
