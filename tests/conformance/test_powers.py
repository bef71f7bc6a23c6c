"""CONSTANT_POW of integers, against Python's exact arithmetic."""

import math
import unittest
from fractions import Fraction

from harness import CommandTest, result, tensor

RANGES = {f"INT{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32)} | {
    f"UINT{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)
}
BASES = [*range(-12, 13), 127, -128, 255, 1290, -1290, 46340, 65535, 2**24 + 1, 2**31 - 1, -(2**31), 2**32 - 1]


def power(data_type, bases, exponent, name="power", **fields):
    desc = tensor([len(bases)], data_type)
    return {
        "name": name,
        "type": "ELEMENT_WISE_CONSTANT_POW",
        "desc": {"InputTensor": desc, "OutputTensor": desc, "Exponent": exponent, **fields},
        "inputs": {"InputTensor": bases},
    }


def exact_power(base, exponent):
    """Toward zero."""
    return math.isqrt(base) if exponent == 0.5 else int(Fraction(base) ** exponent)


class IntegerPowersTest(CommandTest):
    def test_the_reference_is_exact_and_saturates_and_the_oracle_accepts_that(self):
        cases, results = [], []
        for data_type, (low, high) in RANGES.items():
            for exponent in (0, 1, 2, 3, 7, 19, 31, -1, -2, 0.5):
                bases = [x for x in BASES if low <= x <= high and (x > 0 or exponent >= 1 or (x < 0 and exponent <= 0))]
                name = f"{data_type} {exponent}"
                cases.append(power(data_type, bases, exponent, name))
                results.append(result(name, [min(max(exact_power(x, exponent), low), high) for x in bases]))
        self.dmlref("run", self.cases(*cases), "--out", "out.json")
        self.assertEqual([row["outputs"] for row in self.read("out.json")["results"]], [r["outputs"] for r in results])
        self.assertEqual(set(self.statuses("compare", "cases.json", self.results(*results)).values()), {"pass"})

    def test_scale_and_bias_come_first(self):
        case = power("INT32", [-3, 0, 4], 2, ScaleBias={"Scale": 0.5, "Bias": 1})
        self.assertEqual(self.output_of(self.cases(case)), [0, 1, 9])

    def test_the_oracle_allows_float32_and_no_more(self):
        bases = [2, -3, 10, 1001]
        outputs = {
            "rounded-to-float32": [8, -27, 1000, 1003003008],
            "truncated-from-just-below": [7, -26, 999, 1003003001],
            "two-off": [10, -27, 1000, 1003003001],
            "sign-lost": [8, 27, 1000, 1003003001],
            "float16-precision": [8, -27, 1000, 1002962944],
        }
        cases = self.cases(*(power("INT32", bases, 3, name) for name in outputs))
        results = self.results(*(result(name, values) for name, values in outputs.items()))
        statuses = self.statuses("compare", cases, results, status=1)
        self.assertEqual([statuses[name] for name in outputs], ["pass", "pass", "fail", "fail", "fail"])


if __name__ == "__main__":
    unittest.main()
