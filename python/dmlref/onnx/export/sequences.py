"""Recurrent layers and attention."""

from typing import Any

import numpy as np

from .elementwise import SAME_ACTIVATION, operator_name
from .movement import last_dimensions
from .writer import TRANSLATIONS, Operation, Outputs, Translation, Value, Writer, require, translates

GATE_ACTIVATIONS = {
    name: SAME_ACTIVATION[name]
    for name in (
        f"ACTIVATION_{short}"
        for short in "RELU TANH SIGMOID LEAKY_RELU THRESHOLDED_RELU HARD_SIGMOID ELU SOFTSIGN".split()
    )
} | {"ACTIVATION_LINEAR": ("Affine", "Alpha", "Beta"), "ACTIVATION_SCALED_TANH": ("ScaledTanh", "Alpha", "Beta")}

# In the order of ONNX's inputs, with their ranks there.
RECURRENT_INPUTS = {
    "Input": 3,
    "Weight": 3,
    "Recurrence": 3,
    "Bias": 2,
    "SequenceLengths": 1,
    "HiddenInit": 3,
    "CellMemInit": 3,
    "Peephole": 2,
}


def gate_activations(op: Operation) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = {"activations": []}
    for fields in op["ActivationDescs"]:
        require(operator_name(fields) in GATE_ACTIVATIONS, "such activation in a recurrent layer")
        name, *parameters = GATE_ACTIVATIONS[operator_name(fields)]
        lists["activations"].append(name)
        for parameter in parameters:
            lists.setdefault(f"activation_{parameter.lower()}", []).append(float(fields[parameter]))
    return lists


def recurrent(op_type: str) -> Translation:
    def translate(w: Writer, op: Operation) -> Outputs:
        require(not op.get("UseClipThreshold"), "rule on whether clipping covers the cell state")
        inputs = []
        for name, rank in RECURRENT_INPUTS.items():
            x = op.optional(f"{name}Tensor")
            x = x and last_dimensions(w, x, rank)
            inputs.append(x and (w.cast(x, np.int32) if name == "SequenceLengths" else x))
        attributes: dict[str, Any] = {
            "direction": op["Direction"].lower().replace("backward", "reverse"),
            "hidden_size": op.sizes("RecurrenceTensor")[-1],
            "input_forget": 1 if op.get("CoupleInputForget") else None,
            "linear_before_reset": 1 if op.get("LinearBeforeReset") else None,
        }
        fields = ["OutputSequenceTensor", "OutputSingleTensor", "OutputCellSingleTensor"][
            : 3 if op_type == "LSTM" else 2
        ]
        return dict(
            zip(fields, w.ops(op_type, len(fields), *inputs, **attributes, **gate_activations(op)), strict=True)
        )

    return translate


TRANSLATIONS.update({name: recurrent(name) for name in ("RNN", "GRU", "LSTM")})


def projections(w: Writer, op: Operation) -> list[Value]:
    """Query, key and value, each as [batch, positions, heads * size], with their bias."""
    found = {name: op.optional(f"{name}Tensor") for name in ("Query", "Key", "Value")}
    for names in (("Query", "Key"), ("Key", "Value"), ("Query", "Key", "Value")):
        if stacked := op.optional(f"Stacked{''.join(names)}Tensor"):
            batch, positions, heads, _, size = stacked.shape
            for name, part in zip(names, w.ops("Split", len(names), stacked, [1] * len(names), axis=3), strict=True):
                found[name] = w.reshape(part, [batch, positions, heads * size])
    parts = [last_dimensions(w, x, 3) for x in found.values() if x]
    if bias := op.optional("BiasTensor"):
        biases = w.ops("Split", 3, last_dimensions(w, bias, 1), [x.shape[-1] for x in parts])
        return [w.op("Add", x, shift) for x, shift in zip(parts, biases, strict=True)]
    return parts


def masked_keys(w: Writer, op: Operation, batch: int, keys: int) -> np.ndarray[Any, Any]:
    mask = w.array(op.input("MaskTensor"))
    if op["MaskType"] == "BOOLEAN":
        return np.asarray(mask.reshape(mask.shape[-4:]) == 0)
    bounds, position = mask.reshape(-1, 1, 1, 1), np.arange(keys)
    starts = bounds[batch:] if op["MaskType"] == "KEY_SEQUENCE_END_START" else np.zeros_like(bounds[:batch])
    return np.asarray((position >= bounds[:batch]) | (position < starts))


@translates("MULTIHEAD_ATTENTION", "MULTIHEAD_ATTENTION1")
def attention(w: Writer, op: Operation) -> Outputs:
    require(not op.get("PastSequenceLengthsTensor"), "attention that updates its cache in place")
    require(op.number("Scale") > 0, "attention with a scale that has no square root")
    query, key, value = projections(w, op)
    past_key, past_value = (op.optional(f"Past{name}Tensor") for name in ("Key", "Value"))
    past_key, past_value = (x and last_dimensions(w, x, 4) for x in (past_key, past_value))
    heads = op.get("HeadCount") or op["QueryHeadCount"]
    groups = op.get("KeyValueHeadCount", heads)
    (batch, queries, _), keys = query.shape, key.shape[1] + (past_key.shape[2] if past_key else 0)
    bias = op.optional("RelativePositionBiasTensor")
    bias = bias and last_dimensions(w, bias, 4)
    if op["MaskType"] != "NONE":
        filled = np.where(masked_keys(w, op, batch, keys), op.number("MaskFilterValue"), 0)
        is_narrow = query.dtype != np.float32
        require(not is_narrow or (not bias and (filled.astype(query.dtype) == filled).all()), "mask wider than scores")
        mask = w.feed(np.broadcast_to(filled, (batch, heads, queries, keys)).astype(query.dtype))
        bias = w.op("Add", bias, mask) if bias else mask
    attributes = {"q_num_heads": heads, "kv_num_heads": groups, "scale": op.number("Scale")}
    y, *present = w.ops("Attention", 3 if past_key else 1, query, key, value, bias, past_key, past_value, **attributes)
    outputs: dict[str, Value | list[Value]] = {"OutputTensor": y}
    for index, (field, new) in enumerate((("OutputPresentKeyTensor", key), ("OutputPresentValueTensor", value))):
        if op.get(field):
            by_head = [batch, keys, groups, op.sizes(field)[-1]]
            outputs[field] = present[index] if present else w.transpose(w.reshape(new, by_head), [0, 2, 1, 3])
    return outputs
