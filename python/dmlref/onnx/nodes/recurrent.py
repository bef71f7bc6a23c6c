"""RNN, GRU and LSTM."""

from typing import Any

from dmlref import functions as f
from dmlref.graph import Output, Value

from .elementwise import ACTIVATIONS
from .node import Node, refuse, translates

USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
GATE_ACTIVATIONS = {name.lower(): activation for name, activation in ACTIVATIONS.items()}
GATE_ACTIVATIONS |= {
    "tanh": ("TANH", {}),
    "affine": ("LINEAR", {"Alpha": ("alpha", 1), "Beta": ("beta", 0)}),
    "scaledtanh": ("SCALED_TANH", {"Alpha": ("alpha", 1), "Beta": ("beta", 1)}),
}
DIRECTIONS = {"forward": "FORWARD", "reverse": "BACKWARD", "bidirectional": "BIDIRECTIONAL"}
INPUTS = ("Input", "Weight", "Recurrence", "Bias", "SequenceLengths", "HiddenInit", "CellMemInit", "Peephole")
OUTPUTS = ("OutputSequenceTensor", "OutputSingleTensor", "OutputCellSingleTensor")


def activation_descs(node: Node) -> list[dict[str, Any]]:
    usual = USUAL_ACTIVATIONS[node.proto.op_type] * node.shape(1)[0]
    # Each activation takes as many of these numbers as it needs.
    numbers = {name: iter(node.get(f"activation_{name}", [])) for name in ("alpha", "beta")}
    descs: list[dict[str, Any]] = []
    for given in node.get("activations", [name.encode() for name in usual])[: len(usual)]:
        refuse(given.decode().lower() not in GATE_ACTIVATIONS, f"the activation {given.decode()}")
        name, fields = GATE_ACTIVATIONS[given.decode().lower()]
        values = {key: next(numbers.get(source, iter(())), default) for key, (source, default) in fields.items()}
        descs.append({"Type": f"ACTIVATION_{name}", **values})
    return descs


@translates(*USUAL_ACTIVATIONS)
def recurrent(node: Node) -> list[Value]:
    kind, is_batch_first = node.proto.op_type, node.get("layout")
    # DirectML clips only in LSTM, and there ONNX Runtime's own providers differ on whether that covers the cell state.
    refuse(node.get("clip") is not None, f"{kind} with clipping")
    fields: dict[str, Any] = {}
    for index, name in enumerate(INPUTS):
        if x := node.optional(index):
            x = x.transpose(0, 1) if is_batch_first and name in ("Input", "HiddenInit", "CellMemInit") else x
            fields[f"{name}Tensor"] = f.cast(x, "UINT32").with_rank(4) if name == "SequenceLengths" else x.with_rank(4)
    if kind == "LSTM":
        fields["CoupleInputForget"] = bool(node.get("input_forget"))
    if kind == "GRU":
        fields["LinearBeforeReset"] = bool(node.get("linear_before_reset"))
    fields |= dict.fromkeys(OUTPUTS[: 3 if kind == "LSTM" else 2], Output())
    direction = DIRECTIONS[node.get("direction", "forward")]
    sequence, *states = node.graph.op(kind, ActivationDescs=activation_descs(node), Direction=direction, **fields)
    states = [state.squeeze([0]) for state in states]
    if is_batch_first:
        return [sequence.permute([2, 0, 1, 3]), *(state.transpose(0, 1) for state in states)]
    return [sequence, *states]
