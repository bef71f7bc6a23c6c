"""A whole model as one case."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dmlref.case import Case
from dmlref.errors import Error, Unsupported

from .feeds import checked_feeds, random_feeds
from .model import MOST_TENSOR_MIB, Model, Source
from .nodes import Tensor, Translator


def model_to_case(
    model: Source | Model,
    feeds: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
    max_tensor_mib: int = MOST_TENSOR_MIB,
) -> Case:
    """A graph of DirectML's operators with the model's outputs, for the shapes that these feeds give.

    Outputs without elements are left out. It raises Unsupported, with the node's name, for what cannot be expressed.
    """
    model = model if isinstance(model, Model) else Model(model)
    given = random_feeds(model, sizes or {}, seed, max_tensor_mib) if feeds is None else checked_feeds(model, feeds)
    model.infer_types(given, max_tensor_mib)
    translator = Translator(model.functions)
    scope = {key: Tensor.of(model.weight(key)) for key in model.weights}
    for key, feed in given.items():
        if not isinstance(feed, np.ndarray):
            raise Unsupported(f"the input {key!r} is no tensor")
        scope[key] = Tensor.of(feed)
        if feed.size:
            scope[key].in_graph(translator.graph, key)
    for index, label in enumerate(model.names):
        try:
            with translator.graph.named(label):
                translator.add(model.node(index), scope, model.opsets)
        except Error as error:
            raise type(error)(f"{model.label}: the node {label!r}: {error}") from error
    outputs = {key: scope[key].in_graph(translator.graph) for key in model.outputs if 0 not in scope[key].shape}
    if not outputs:
        raise Unsupported(f"{model.label}: its outputs have no elements, and DirectML has no empty tensors")
    return translator.graph.case(outputs, name or f"onnx/{(model.path or Path('model')).stem}")
