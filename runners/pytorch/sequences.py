"""Recurrent networks and attention."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from call import Call, Operator, Outputs
from elementwise import activate
from torch import Tensor
from torch.nn.utils import rnn

from dmlref import Unsupported

# By kind: the activations of PyTorch's own layer, and DirectML's gates in the order of PyTorch's.
LAYERS = {
    "RNN": (["TANH"], [0]),
    "GRU": (["SIGMOID", "TANH"], [1, 0, 2]),
    "LSTM": (["SIGMOID", "TANH", "TANH"], [0, 2, 3, 1]),
}


class Network:
    """The tensors of a recurrent operator, with defaults for the absent ones. The first axis is the direction."""

    def __init__(self, call: Call) -> None:
        self.x = call.input()[0]
        self.weights = call.input("WeightTensor")[0]
        self.recurrence = call.input("RecurrenceTensor")[0]
        steps, batch, _ = self.x.shape
        directions, rows, hidden = self.recurrence.shape

        def optional(field: str, *sizes: int) -> Tensor:
            return call.input(field).reshape(sizes) if field in call.desc else self.x.new_zeros(sizes)

        self.biases = optional("BiasTensor", directions, 2, rows)
        self.peepholes = optional("PeepholeTensor", directions, 3, hidden)
        self.h = optional("HiddenInitTensor", directions, batch, hidden).contiguous()
        self.c = optional("CellMemInitTensor", directions, batch, hidden).contiguous()
        lengths = call.optional("SequenceLengthsTensor")
        self.lengths = torch.full([batch], steps, device=call.device) if lengths is None else lengths.flatten()


def run_layer(kind: str, net: Network) -> tuple[Tensor, Tensor, Tensor]:
    """PyTorch's own layer, which on CUDA is cuDNN's."""
    directions, _, hidden = net.h.shape
    layer = getattr(torch.nn, kind)(net.x.shape[-1], hidden, bidirectional=directions == 2).to(net.x)
    for direction, parameters in enumerate(layer.all_weights):
        given = (net.weights[direction], net.recurrence[direction], *net.biases[direction])
        for parameter, values in zip(parameters, given, strict=True):
            parameter.data.copy_(values.unflatten(0, (-1, hidden))[LAYERS[kind][1]].flatten(0, 1))
    packed = rnn.pack_padded_sequence(net.x, net.lengths.cpu(), enforce_sorted=False)
    y, state = layer(packed, (net.h, net.c) if kind == "LSTM" else net.h)
    y = rnn.pad_packed_sequence(y, total_length=len(net.x))[0].unflatten(-1, (directions, hidden)).transpose(1, 2)
    h, c = state if kind == "LSTM" else (state, net.c)
    return y, h, c


def step(kind: str, call: Call, net: Network, direction: int, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """One step for the forms that PyTorch's layers lack, in float32."""
    limit = call["ClipThreshold"] if call.get("UseClipThreshold") else torch.inf
    count = len(LAYERS[kind][0])
    f: list[Callable[[Tensor], Tensor]] = [
        partial(activate, activation=desc) for desc in call["ActivationDescs"][direction * count :]
    ]
    recurrence, biases = net.recurrence[direction].float(), net.biases[direction].float()
    from_x = F.linear(x.float(), net.weights[direction].float(), biases[0]).split(h.shape[-1], -1)
    from_h = F.linear(h, recurrence, biases[1]).split(h.shape[-1], -1)
    gates = list(map(torch.add, from_x, from_h))
    if kind == "RNN":
        return f[0](gates[0]), c
    if kind == "GRU":
        update, reset = f[0](gates[0]), f[0](gates[1])
        reset_first = F.linear(reset * h, recurrence, biases[1]).chunk(3, -1)[2]
        candidate = f[1](from_x[2] + (reset * from_h[2] if call["LinearBeforeReset"] else reset_first))
        return (1 - update) * candidate + update * h, c

    def gate(index: int, cell: Tensor) -> Tensor:
        return f[0]((gates[index] + net.peepholes[direction, index] * cell).clamp(-limit, limit))

    admit = gate(0, c)
    c = (1 - admit if call["CoupleInputForget"] else gate(2, c)) * c + admit * f[1](gates[3].clamp(-limit, limit))
    return gate(1, c) * f[2](c), c


def run_steps(kind: str, call: Call, net: Network) -> tuple[Tensor, Tensor, Tensor]:
    h, c = net.h.float().clone(), net.c.float().clone()
    y = h.new_zeros(len(net.x), *h.shape)
    for direction in range(len(h)):
        times = range(len(net.x))
        for time in reversed(times) if direction == 1 or call["Direction"] == "BACKWARD" else times:
            new_h, new_c = step(kind, call, net, direction, net.x[time], h[direction], c[direction])
            is_live = (time < net.lengths)[:, None]
            h[direction], c[direction] = new_h.where(is_live, h[direction]), new_c.where(is_live, c[direction])
            y[time, direction] = new_h.where(is_live, 0)
    return y, h, c


def recurrent(kind: str, call: Call) -> Outputs:
    net = Network(call)
    activations = [desc["Type"].removeprefix("ACTIVATION_") for desc in call["ActivationDescs"]]
    is_plain = (
        activations == LAYERS[kind][0] * len(net.h)
        and call["Direction"] != "BACKWARD"
        and call.get("LinearBeforeReset", True)
        and not any(map(call.get, ("PeepholeTensor", "UseClipThreshold", "CoupleInputForget")))
    )
    y, h, c = run_layer(kind, net) if is_plain else run_steps(kind, call, net)
    return {"OutputSequenceTensor": y, "OutputSingleTensor": h, "OutputCellSingleTensor": c}


def queries_keys_values(call: Call) -> list[Tensor]:
    """Each as [batch, head, position, size], with its bias."""
    names = ("Query", "Key", "Value")
    key_heads = call.get("HeadCount") or call["KeyValueHeadCount"]
    heads = {"Query": call.get("QueryHeadCount", key_heads), "Key": key_heads, "Value": key_heads}
    parts = {}
    for name in names:
        if (x := call.optional(f"{name}Tensor")) is not None:
            parts[name] = x.flatten(0, -3).unflatten(-1, (heads[name], -1))
    for stack in (names[:2], names[1:], names):
        if (x := call.optional(f"Stacked{''.join(stack)}Tensor")) is not None:
            parts.update(zip(stack, x.unbind(3), strict=True))
    if len(parts) < len(names):
        raise Unsupported("attention over past keys alone")
    tensors = [parts[name] for name in names]
    if (bias := call.optional("BiasTensor")) is not None:
        biases = bias.flatten().split([x.shape[2:].numel() for x in tensors])
        tensors = [x + piece.view(x.shape[2:]) for x, piece in zip(tensors, biases, strict=True)]
    return [x.transpose(1, 2).contiguous() for x in tensors]


def kept_keys(call: Call, batch: int, keys: int) -> Tensor:
    mask = call.input("MaskTensor")
    if call["MaskType"] == "BOOLEAN":
        return mask.flatten(0, -4) != 0
    limits, positions = mask.flatten()[:, None, None, None], torch.arange(keys, device=mask.device)
    starts = limits[batch:] if call["MaskType"] == "KEY_SEQUENCE_END_START" else 0
    return (starts <= positions) & (positions < limits[:batch])


def attention(call: Call) -> Outputs:
    query, key, value = queries_keys_values(call)
    if "PastKeyTensor" in call.desc:
        key = torch.cat([call.input("PastKeyTensor").flatten(0, -4), key], 2)
        value = torch.cat([call.input("PastValueTensor").flatten(0, -4), value], 2)
    terms = []
    if (lengths := call.optional("PastSequenceLengthsTensor")) is not None:
        key, value = cached(call, "OutputPresentKeyTensor", key), cached(call, "OutputPresentValueTensor", value)
        rows = lengths.reshape(-1, 1, 1, 1) + torch.arange(query.shape[2], device=call.device)[:, None]
        terms.append(torch.where(torch.arange(key.shape[2], device=call.device) <= rows, 0, -torch.inf))
    if "RelativePositionBiasTensor" in call.desc:
        terms.append(call.input("RelativePositionBiasTensor").flatten(0, -4))
    if "MaskTensor" in call.desc:
        terms.append(torch.where(kept_keys(call, len(key), key.shape[2]), 0, call["MaskFilterValue"]))
    mask = sum(terms, query.new_zeros(*query.shape[:3], key.shape[2])).to(query.dtype).contiguous() if terms else None
    is_grouped = key.shape[1] != query.shape[1]
    y = F.scaled_dot_product_attention(query, key, value, mask, scale=call["Scale"], enable_gqa=is_grouped)
    return {"OutputTensor": y.transpose(1, 2), "OutputPresentKeyTensor": key, "OutputPresentValueTensor": value}


def cached(call: Call, field: str, new: Tensor) -> Tensor:
    """The cache, with the new rows after each entry's earlier ones."""
    filled = call.optional(field)
    cache = (new.new_zeros(call.sizes(field)) if filled is None else filled).flatten(0, -4).contiguous()
    for entry, length in enumerate(call.input("PastSequenceLengthsTensor").flatten().tolist()):
        cache[entry, :, length : length + new.shape[2]] = new[entry]
    return cache


OPERATORS: dict[str, Operator] = {
    **{kind: partial(recurrent, kind) for kind in LAYERS},
    "MULTIHEAD_ATTENTION": attention,
    "MULTIHEAD_ATTENTION1": attention,
}
