"""A runner whose arithmetic is planted: its one argument is a JSON object that changes the fields of Hardware."""

import json
import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

FRACTION_BITS = {"FLOAT32": 23, "FLOAT16": 10, "BFLOAT16": 7, "FLOAT8_E4M3FN": 3, "FLOAT8_E5M2": 2}


def cut(x, bits, truncates=False):
    """To that many fraction bits, whatever the exponent."""
    significand, exponent = np.frexp(x)
    return np.ldexp((np.trunc if truncates else np.rint)(significand * 2.0 ** (bits + 1)), exponent - bits - 1)


def winograd_matrices(tile):
    """Toom-Cook at small points and infinity: the outputs are At @ ((G @ filter) * (Bt @ inputs))."""
    points = [0, 1, -1, 2, -2, Fraction(1, 2), Fraction(-1, 2)][: tile + 1]

    def powers(count):
        return np.array([[float(p**k) for k in range(count)] for p in points] + [[0] * (count - 1) + [1]])

    scale = np.array([float(math.prod(p - q for q in points if q != p)) for p in points] + [1])[:, None]
    bt = np.round(np.linalg.inv(powers(tile + 2)).T * scale * 64) / 64
    return [m.astype(np.float32) for m in (powers(tile).T, powers(3) / scale, bt)]


@dataclass
class Hardware:
    operators: tuple = ("GEMM",)
    longest: int = 512
    operand_bits: int = 23
    operand_range: float = math.inf
    splits_operands: bool = False
    truncates_operands: bool = False
    accumulator_bits: int = 23
    truncates: bool = False
    fuses: bool = True
    flushes: bool = False
    # A matrix unit aligns a block of products to the largest, and truncates each to unit_bits.
    block: int = 1
    unit_bits: int = 0
    lanes: int = 1
    # Runs of terms are summed apart, and joined with partial_bits.
    run: int = 1 << 30
    partial_bits: int = 23
    order: str = "forward"
    truncates_output: bool = False
    drops_tail: bool = False
    crashes: bool = False
    convolution: str = "direct"
    # With fewer, a convolution is direct.
    least_channels: int = 0
    one_pass: bool = False
    weight_bits: int = 0
    tanh_gelu: bool = False

    def operand(self, x):
        x = np.where(self.flushes & (abs(x) < 2.0**-126), 0, x)
        high = cut(x, self.operand_bits, self.truncates_operands)
        low = cut(x - high, self.operand_bits) if self.splits_operands else 0
        return (high + low).clip(-self.operand_range, self.operand_range)

    def add(self, total, terms):
        if self.unit_bits:
            terms = np.concatenate([terms, total[None]])
            step = np.ldexp(1.0, np.frexp(abs(terms).max(0))[1] - 1 - self.unit_bits)
            total, terms = 0, np.trunc(terms / step) * step
        return cut(total + terms.sum(0), self.accumulator_bits, self.truncates)

    def sum(self, a, b):
        """Of the products of a's rows and b's rows."""

        def products(rows):
            terms = a[rows, :, None] * b[rows, None, :]
            return terms if self.fuses else cut(terms, self.accumulator_bits)

        # Zeros change nothing, and most terms are zeros.
        in_use, total = a.any(1), np.zeros((a.shape[1], b.shape[1]))

        def tree(rows):
            if not in_use[rows].any():
                return total
            halves = rows.reshape(2, -1) if len(rows) > 1 else None
            return products(rows)[0] if halves is None else cut(sum(map(tree, halves)), self.accumulator_bits)

        rows = np.arange(len(a))[:: -1 if self.order == "backward" else 1]
        if self.order == "tree":
            return tree(rows)
        for start in range(0, len(a), self.run):
            for lane in range(self.lanes):
                blocks = rows[start : start + self.run][lane :: self.lanes].reshape(-1, self.block)
                partial = np.zeros_like(total)
                for block in blocks[in_use[blocks].any(1)]:
                    partial = self.add(partial, products(block))
                total = cut(total + cut(partial, self.partial_bits), self.partial_bits)
        return total

    def gemm(self, desc, a, b):
        if a.shape[-1] > self.longest:
            return None
        a, b = self.operand(a[0, 0]).T, self.operand(b[0, 0]).T
        if self.drops_tail:
            a[-33:-1] = 0
        total = self.sum(a, b)
        return np.where(self.flushes & (abs(total) < 2.0**-126), 0, total)

    def convolve(self, desc, x, w):
        side, single = x.shape[-1], np.float32
        if w.shape[-1] != 3:
            return None
        algorithm = self.convolution if w.shape[1] >= self.least_channels else "direct"
        if algorithm == "fft":
            spectra = [np.fft.rfft2(t, (2 * side, 2 * side)).astype(np.complex64) for t in (x, w[..., ::-1, ::-1])]
            return np.fft.irfft2(np.einsum("nchw,mchw->nmhw", *spectra))[..., 1 : side + 1, 1 : side + 1]
        tile = 1 if algorithm == "direct" else int(algorithm)
        padded = np.pad(x, [(0, 0), (0, 0), (1, tile), (1, tile)])
        tiles = np.lib.stride_tricks.sliding_window_view(padded, (tile + 2,) * 2, (2, 3))[:, :, ::tile, ::tile]
        if algorithm == "direct":
            return np.einsum("nchwij,mcij->nmhw", tiles, w, optimize=True)
        at, g, bt = winograd_matrices(tile)
        products = np.einsum("nchwij,mcij->nmhwij", bt @ tiles.astype(single) @ bt.T, g @ w.astype(single) @ g.T)
        y = (at @ products @ at.T).transpose(0, 1, 2, 4, 3, 5)
        return y.reshape(*y.shape[:2], y.shape[2] * tile, -1)[..., :side, :side]

    def normalize(self, desc, x):
        mean = x.mean(-1, keepdims=True)
        variance = ((x - mean) ** 2).mean(-1, keepdims=True)
        if self.one_pass:
            variance = np.maximum(cut((x * x).mean(-1, keepdims=True), 23) - cut(mean * mean, 23), 0)
        return (x - mean) / np.sqrt(variance + desc["Epsilon"])

    def resample(self, desc, x):
        position = (np.arange(desc["OutputTensor"]["Sizes"][3]) + 0.5) / desc["Scales"][3] - 0.5
        if self.weight_bits:
            position = np.rint(position * 2**self.weight_bits) / 2**self.weight_bits
        return np.interp(position, np.arange(x.size), x.ravel())

    def gelu(self, desc, x):
        if self.tanh_gelu:
            return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2))

    def power(self, desc, x):
        return x ** cut(desc["Exponent"], self.operand_bits)

    def answer(self, case):
        name, desc = case["type"].removeprefix("DML_OPERATOR_"), case["desc"]
        formulas = {
            "GEMM": self.gemm,
            "CONVOLUTION": self.convolve,
            "MEAN_VARIANCE_NORMALIZATION1": self.normalize,
            "RESAMPLE1": self.resample,
            "ACTIVATION_GELU": self.gelu,
            "ELEMENT_WISE_CONSTANT_POW": self.power,
            "ELEMENT_WISE_EXP": lambda desc, x: np.exp(x) * (1 + 2.0**-22),
            "ELEMENT_WISE_ADD": lambda desc, a, b: a + b,
            "CAST": lambda desc, x: x,
        }
        if name not in self.operators:
            return {"unsupported": "not emulated"}
        if self.crashes:
            sys.exit(3)
        inputs = [
            (np.load(value["sourcePath"]) if isinstance(value, dict) else np.array(value, np.float32))
            .astype(np.float64)
            .reshape(desc[field]["Sizes"])
            for field, value in case["inputs"].items()
        ]
        if (output := formulas[name](desc, *inputs)) is None:
            return {"unsupported": "not emulated"}
        if self.truncates_output:
            output = cut(output, FRACTION_BITS[desc["OutputTensor"]["DataType"]], truncates=True)
        path = Path(case["npyFolder"], "output.npy")
        np.save(path, output)
        return {"outputs": {"OutputTensor": {"sourcePath": str(path)}}}


hardware = Hardware(**json.loads(sys.argv[1]))
print(json.dumps({"format": "dmlref-runner/1", "backend": "emulated\nhalf", "npy": True}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"name": request["name"], **hardware.answer(request)}), flush=True)
