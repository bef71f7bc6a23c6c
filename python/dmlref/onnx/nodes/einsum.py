"""Einsum of one operand or two, as a sum or a matrix product."""

import math

from dmlref import functions as f
from dmlref.graph import Value

from .node import Node, refuse, translates


def labels_of(term: str, rank: int) -> list[str]:
    """The axes of an ellipsis are numbered from the right, as they broadcast."""
    before, dots, after = term.partition("...")
    count = rank - len(before) - len(after) if dots else 0
    return [*before, *map(str, range(count, 0, -1)), *after]


def arranged(x: Value, labels: list[str], order: list[str]) -> Value:
    """With an axis for each label of `order`: the diagonal where a label repeats, and size 1 where it is absent."""
    sizes = dict(zip(labels, x.shape, strict=True))
    strides = [sum(step for own, step in zip(labels, x.strides, strict=True) if own == label) for label in order]
    return x.viewed([sizes.get(label, 1) for label in order], strides)


@translates("Einsum")
def einsum(node: Node) -> Value:
    refuse(len(node.inputs) > 2, "Einsum of more than two operands, whose order is the backend's choice")
    left, arrow, right = node.need("equation").replace(" ", "").partition("->")
    terms = [labels_of(term, x.rank) for term, x in zip(left.split(","), node.all(), strict=True)]
    every = [label for term in terms for label in term]
    spread = len({label for label in every if label.isdigit()})
    right = right if arrow else "..." + "".join(sorted(x for x in every if x.isalpha() and every.count(x) == 1))
    kept = labels_of(right, len(right.replace("...", "")) + spread)
    summed = [label for label in dict.fromkeys(every) if label not in kept]
    if len(terms) == 1:
        x = arranged(node[0], terms[0], kept + summed)
        return f.reduce("SUM", x, range(len(kept), x.rank)) if summed else x

    sizes = dict.fromkeys(every, 1)
    for label, size in zip(every, node.shape(0) + node.shape(1), strict=True):
        sizes[label] = max(sizes[label], size)
    rows, columns = ([label for label in kept if label not in other] for other in terms[::-1])
    batch = [label for label in kept if label not in rows + columns]

    def matrices(index: int, *groups: list[str]) -> Value:
        order = [label for group in groups for label in group]
        x = arranged(node[index], terms[index], order).broadcast_to([sizes[label] for label in order])
        return x.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = f.matmul(matrices(0, batch, rows, summed), matrices(1, batch, summed, columns))
    order = batch + rows + columns
    return product.reshape([sizes[label] for label in order]).permute([order.index(label) for label in kept])
