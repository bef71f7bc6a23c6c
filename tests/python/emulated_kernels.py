"""GPU kernels emulated in NumPy: sound ones, known shortcuts and logic bugs, on data like that of real models.

python tests/python/emulated_kernels.py FIRST_SEED LAST_SEED    counts the verdicts
"""

import collections
import functools
import sys

import ml_dtypes
import numpy as np

import dmlref

F32 = np.float32
TYPES = [np.dtype(F32), np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]
SHORTCUTS = {"tf32", "tf32 by truncation", "float16 accumulator"}
LOGIC_BUGS = {"last term dropped", "tail skipped", "stale tile", "lost update", "padding counted", "sees the next key"}
LOGIC_BUGS |= {"no rescaling in one row", "unbiased variance", "epsilon omitted", "exclusive"}


def data(random, kind, *shape):
    x = random.standard_normal(shape)
    gate = random.standard_normal(shape)
    return {
        "normal": x,
        "weights": x / 50,
        "logits": 4 * x,
        "offset": x + 4,
        "relu": np.maximum(x, 0),
        "positive": random.random(shape),
        "swiglu": x * gate / (1 + np.exp(-gate)),
        "outliers": x * np.where(random.random(shape[-1]) < 0.003, 60, 1),
    }[kind]


def half(x):
    return x.astype(np.float16).astype(F32)


def operand(x, variant):
    if not variant.startswith("tf32"):
        return x
    return ((x.view(np.uint32) + (0 if "truncation" in variant else 0x1000)) & np.uint32(0xFFFFE000)).view(F32)


def toward_zero(x, dtype=F32):
    nearest = x.astype(dtype)
    return np.where(np.abs(nearest.astype(float)) > np.abs(x), np.nextafter(nearest, np.zeros((), dtype)), nearest)


def total(terms, variant, random, tile=64):
    """Of the last axis."""
    count = terms.shape[-1]
    if variant in ("serial", "atomics"):
        return np.cumsum(terms if variant == "serial" else terms[..., random.permutation(count)], -1, F32)[..., -1]
    kept = {"last term dropped": count - 1, "tail skipped": count // tile * tile}.get(variant, count)
    tiles = np.zeros((*terms.shape[:-1], count // tile + 1, tile), F32)
    tiles.reshape(*terms.shape[:-1], -1)[..., :kept] = terms[..., :kept]
    if variant == "lanes":
        return np.cumsum(tiles, -2, F32)[..., -1, :].sum(-1)
    parts = list(np.moveaxis(tiles.sum(-1, float if variant == "matrix units" else F32), -1, 0))
    if variant == "stale tile":
        parts[len(parts) // 2] = parts[len(parts) // 2 - 1]
    if variant == "lost update":
        parts[1] = np.where(np.arange(parts[1].size).reshape(parts[1].shape) == 0, 0, parts[1])
    store = {"matrix units": toward_zero, "float16 accumulator": half}.get(variant, F32)
    return functools.reduce(lambda so_far, part: store(so_far + part), parts, F32(0))


def product(variant, random, a, b):
    terms = operand(a, variant)[:, None] * operand(b, variant)
    return total(terms, variant, random, 16 if variant in ("matrix units", "float16 accumulator") else 64)


def attention(variant, random, q, k, v, keep, dtype):
    """In tiles of keys, with a running maximum."""
    scores = product(variant if variant.startswith("tf32") else "tiles", random, q, k) * F32(q.shape[1] ** -0.5)
    keep = keep | np.roll(keep, 1, 1) if variant == "sees the next key" else keep
    scores = np.where(keep, scores, scores - 10000)[:, : len(k) // 64 * 64 if variant == "tail skipped" else None]
    peak, divisor, blend = np.full((len(q), 1), -np.inf, F32), F32(0), F32(0)
    for first in range(0, scores.shape[1], 64):
        tile = scores[:, first : first + 64]
        values = v[first - 64 * (variant == "stale tile" and first == 256) :][: tile.shape[1]]
        new_peak = np.maximum(peak, tile.max(1, keepdims=True))
        p, rescaling, peak = np.exp(tile - new_peak), np.exp(peak - new_peak), new_peak
        divisor = divisor * rescaling + p.sum(1, keepdims=True)
        rescaling[-1] = 1 if variant == "no rescaling in one row" else rescaling[-1]
        blend = blend * rescaling + operand(p.astype(dtype).astype(F32), variant) @ operand(values, variant)
        blend = half(blend) if variant == "float16 accumulator" else blend
    return blend / divisor


def softmax(variant, random, x, is_log):
    shifted = x - x.max(-1, keepdims=True)
    divisor = total(np.exp(shifted), variant, random, 1024 if variant == "float16 accumulator" else 64)[:, None]
    divisor += np.exp(-x.max(-1, keepdims=True)) * (-x.shape[1] % 1024) * (variant == "padding counted")
    return shifted - np.log(divisor) if is_log else np.exp(shifted) / divisor


def layer_norm(variant, random, x, scale, bias):
    count = x.shape[1] + (-x.shape[1] % 1024) * (variant == "padding counted")
    centred = x - total(x, variant, random)[:, None] / F32(count)
    variance = total(centred * centred, variant, random)[:, None] / F32(count - (variant == "unbiased variance"))
    return centred / np.sqrt(variance + F32(1e-5 * (variant != "epsilon omitted"))) * scale + bias


def scan(variant, random, x):
    if variant == "serial":
        return np.cumsum(x, -1, F32)
    tiles = np.cumsum(x.reshape(-1, 256), -1, F32)
    for index in range(1, len(tiles)):
        carry = tiles[index - 1 - (variant == "lost update" and index == 3), -1]
        tiles[index] += half(carry) if variant == "float16 accumulator" else carry
    return tiles.reshape(x.shape) - x * (variant == "exclusive")


def subjects(random, dtype):
    """(name, case, kernel, variants). A kernel takes a variant, and computes in float32."""

    def given(kind, *shape):
        return data(random, kind, *shape).astype(dtype).astype(F32)

    def case(operator, **fields):
        typed = {key: x.astype(dtype) if getattr(x, "dtype", None) == F32 else x for key, x in fields.items()}
        return dmlref.operator_case(operator, **typed)

    def kernel(function, *arguments):
        return lambda variant: function(variant, random, *arguments)

    orders = ["serial", "atomics", "lanes", "tiles"]
    cut = ["tf32", "tf32 by truncation"] if dtype == F32 else []
    for kind, m, n, k in (
        ("outliers", 16, 40, 4104),
        ("relu", 8, 8, 4616),
        ("swiglu", 1, 8, 14344),
        ("positive", 4, 8, 8200),
    ):
        a, b = given(kind, m, k), given("positive" if kind == "positive" else "weights", n, k)
        variants = [*orders, *(cut or ["matrix units", "float16 accumulator"])]
        variants += ["last term dropped", "tail skipped", "stale tile", "lost update"]
        yield (
            f"product, {kind}",
            case("GEMM", ATensor=a, BTensor=b, TransB="TRANSPOSE"),
            kernel(product, a, b),
            variants,
        )
    for kind, queries, keys, width in (("normal", 24, 1032, 64), ("normal", 24, 520, 64), ("offset", 1, 2056, 32)):
        q, k, v = given("normal", queries, width), given("normal", keys, width), given(kind, keys, width)
        keep = np.tri(queries, keys, keys - queries, bool)
        fields = dict(Scale=width**-0.5, MaskFilterValue=-10000, HeadCount=1, MaskType="BOOLEAN")
        fields |= dict(
            QueryTensor=q[None], KeyTensor=k[None], ValueTensor=v[None], MaskTensor=keep[None, None].astype("i4")
        )
        variants = ["tiles", *cut, "float16 accumulator", "tail skipped", "stale tile", "sees the next key"]
        variants += ["no rescaling in one row"]
        yield (
            f"attention, {kind}",
            case("MULTIHEAD_ATTENTION", **fields),
            kernel(attention, q, k, v, keep, dtype),
            variants,
        )
    for kind, count, is_log in (("logits", 8209, False), ("normal", 4099, False), ("logits", 8209, True)):
        x, operator = given(kind, 1, count), "ACTIVATION_LOG_SOFTMAX1" if is_log else "ACTIVATION_SOFTMAX1"
        variants = [*orders, "float16 accumulator", "tail skipped", "padding counted"]
        yield f"softmax, {kind}", case(operator, InputTensor=x, Axes=[1]), kernel(softmax, x, is_log), variants
    for kind, count in (("outliers", 4104), ("offset", 1288), ("weights", 776)):
        x, scale, bias = given(kind, 1, count), given("offset", 1, count) / 4, given("weights", 1, count)
        fields = dict(InputTensor=x, ScaleTensor=scale, BiasTensor=bias, Axes=[1], UseMean=True, UseVariance=True)
        variants = [*orders, "tail skipped", "padding counted", "unbiased variance", "epsilon omitted"]
        yield (
            f"layer norm, {kind}",
            case("MEAN_VARIANCE_NORMALIZATION2", **fields, Epsilon=1e-5),
            kernel(layer_norm, x, scale, bias),
            variants,
        )
    for kind in ("normal", "relu"):
        x = given(kind, 1, 16411)
        variants = [*orders, "last term dropped", "tail skipped", "lost update"]
        yield (
            f"sum, {kind}",
            case("REDUCE", InputTensor=x, Function="SUM", Axes=[1]),
            functools.partial(total, x, random=random),
            variants,
        )
    for kind in ("normal", "positive"):
        x = given(kind, 1, 2048)
        fields = dict(InputTensor=x, Axis=1, AxisDirection="INCREASING", HasExclusiveSum=False)
        variants = ["serial", "tiles", "float16 accumulator", "lost update", "exclusive"]
        yield f"scan, {kind}", case("CUMULATIVE_SUMMATION", **fields), kernel(scan, x), variants


def errors_of(result, exact):
    """The largest one, and their root mean square."""
    errors = np.abs(result.astype(float).ravel() - exact.ravel())
    return np.array([errors.max(), np.sqrt(np.mean(errors**2))])


def verdicts(seed):
    """(kind, label, verdict). A fault counts if it errs 8 times as much as every sound kernel."""
    for dtype in TYPES:
        for name, case, kernel, variants in subjects(np.random.default_rng(seed), dtype):
            exact = case.limits()["OutputTensor"].exact
            results = {variant: np.asarray(kernel(variant)).astype(dtype) for variant in variants}
            results["narrowed toward zero"] = toward_zero(np.asarray(kernel("tiles")), dtype)
            sound = [errors_of(results[variant], exact) for variant in set(results) - SHORTCUTS - LOGIC_BUGS]
            for variant, result in results.items():
                kind = "shortcut" if variant in SHORTCUTS else "bug" if variant in LOGIC_BUGS else "sound"
                if kind == "sound" or (errors_of(result, exact) > 8 * np.max(sound, 0)).any():
                    yield kind, f"seed {seed}, {dtype.name} {name}, {variant}", case.judge(result.reshape(-1))


def main():
    counts = collections.Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for kind, label, verdict in verdicts(seed):
            outcome = verdict.status + (", named" if verdict.passes_under else "")
            counts[kind, outcome] += 1
            if outcome != {"sound": "pass", "shortcut": "fail, named", "bug": "fail"}[kind]:
                print(f"{label}: {outcome} {verdict.passes_under or ''} at {verdict.error_over_bound:.3g}", flush=True)
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{count:6} {kind}: {outcome}")


if __name__ == "__main__":
    main()
