"""Sound kernels in float32. Those that work along an axis take [outer, length, inner] and work along the middle."""

import numpy as np


def matmul(a, b):
    """[matrices, M, K] and [matrices, K, N]"""
    return a @ b


def correlate(windows, filters):
    """[batch, groups, channels, height, width, rows, columns] and [groups, filters, channels, rows, columns]"""
    batch, groups, _, height, width, _, _ = windows.shape
    patches = windows.transpose(0, 1, 2, 5, 6, 3, 4).reshape(batch, groups, -1, height * width)
    return (filters.reshape(*filters.shape[:2], -1) @ patches).reshape(batch, groups, -1, height, width)


def attend(scores, values):
    """[heads, queries, keys] and [heads, keys, head size]"""
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ values / weights.sum(-1, keepdims=True)


def score(queries, keys):
    return queries @ keys.transpose(0, 2, 1)


def total(x):
    return x.sum(1, keepdims=True)


def mean(x):
    return total(x) / np.float32(x.shape[1])


def maximum(x):
    return x.max(1, keepdims=True)


def argmax(x):
    return x.argmax(1, keepdims=True)


def softmax(x):
    powers = np.exp(x - maximum(x))
    return powers / total(powers)


def moments(x):
    return mean(x), mean(np.square(x - mean(x)))


def scan(x):
    return np.cumsum(x, 1)


def top_k(x, k):
    """The indices of the greatest, the lowest index first among equals."""
    return np.argsort(-x, 1, kind="stable")[:, :k]


def pool_maximum(windows):
    """[planes, height, width, rows, columns]"""
    return windows.max((3, 4))


def pool_total(windows):
    return windows.sum((3, 4))


def interpolate(x, coordinates):
    coordinates = np.clip(coordinates, 0, x.shape[1] - 1)
    below = np.floor(coordinates).astype(int)
    weights = (coordinates - below).astype(np.float32)[:, None]
    return x[:, below] * (1 - weights) + x[:, np.minimum(below + 1, x.shape[1] - 1)] * weights


def gather(x, indices):
    return x[:, indices]


def elementwise(function, *operands):
    return function(*operands)
