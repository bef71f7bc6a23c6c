"""Prints src/simd/targets/polynomials.h. Needs mpmath, and is run by hand: the build uses the committed header."""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
ERFC_STRETCH = mp.mpf(1) / 4
ERFC_REACH = 11
DOUBLE_TERMS = {"exp": 10, "erf": 11, "erfc": 17, "log": 7, "sin": 8, "atan": 10}
FLOAT_TERMS = {"exp": 5, "erf": 7, "erfc": 9, "log": 3, "sin": 4, "atan": 4}


def exp_remainder(r: mp.mpf) -> mp.mpf:
    return mp.hyp1f1(1, 3, r) / 2


def erf_quotient(square: mp.mpf) -> mp.mpf:
    return mp.erf(mp.sqrt(square)) / mp.sqrt(square)


def erfc_quotient(u: mp.mpf) -> mp.mpf:
    t = u + mp.mpf(1) / 2
    z = (1 / t - 1) / ERFC_STRETCH
    return mp.erfc(z) * mp.exp(z * z) / t


def log_remainder(square: mp.mpf) -> mp.mpf:
    return 2 * mp.hyp2f1(1, 1.5, 2.5, square) / 3


def sin_remainder(square: mp.mpf) -> mp.mpf:
    return -mp.hyp1f2(1, 2, 2.5, -square / 4) / 6


def atan_remainder(square: mp.mpf) -> mp.mpf:
    return -mp.hyp2f1(1, 1.5, 2.5, -square) / 3


def literal(c_type: str, value: mp.mpf) -> str:
    return f"{float(value):.9e}F" if c_type == "float" else repr(float(value))


def array(name: str, c_type: str, function: Callable[[mp.mpf], mp.mpf], ends: list[mp.mpf], terms: int) -> str:
    coefficients = mp.chebyfit(function, ends, terms)
    samples = mp.linspace(ends[0] + mp.eps, ends[1], 400)
    error = max(abs(mp.polyval(coefficients, x) / function(x) - 1) for x in samples)
    values = ", ".join(literal(c_type, c) for c in reversed(coefficients))
    return f"    // Relative error {float(error):.0e}\n    static constexpr {c_type} {name}[] = {{{values}}};"


def half_pi_parts(c_type: str, bits: int, count: int) -> str:
    parts, rest = [], mp.pi / 2
    for _ in range(count - 1):
        unit = mp.mpf(2) ** (mp.floor(mp.log(rest, 2)) + 1 - bits)
        parts.append(mp.floor(rest / unit) * unit)
        rest -= parts[-1]
    values = ", ".join(literal(c_type, part) for part in [*parts, rest])
    return f"    static constexpr {c_type} halfPi[] = {{{values}}};"


def specialization(c_type: str, terms: dict[str, int], half_pi: str) -> str:
    half = mp.mpf(1) / 2
    arrays = [
        array("exp", c_type, exp_remainder, [-mp.ln2 * 0.501, mp.ln2 * 0.501], terms["exp"]),
        array("erf", c_type, erf_quotient, [mp.mpf(0), mp.mpf(1)], terms["erf"]),
        array("erfc", c_type, erfc_quotient, [1 / (1 + ERFC_STRETCH * ERFC_REACH) - half, half], terms["erfc"]),
        array("log", c_type, log_remainder, [mp.mpf(0), mp.mpf("0.0295")], terms["log"]),
        array("sin", c_type, sin_remainder, [mp.mpf(0), mp.mpf("2.475")], terms["sin"]),
        array("atan", c_type, atan_remainder, [mp.mpf(0), mp.mpf("0.1716")], terms["atan"]),
        half_pi,
    ]
    return f"template <>\nstruct Polynomials<{c_type}> {{\n" + "\n".join(arrays) + "\n};"


if __name__ == "__main__":
    print(f"""// Printed by scripts/codegen/polynomials.py.
#pragma once

namespace dmlref::simd {{

/// Chebyshev fits, lowest power first, of:
///   exp:  (e^r - 1 - r) / r^2 in r, for |r| <= ln(2) / 2
///   erf:  erf(z) / z in z^2, for z <= 1
///   erfc: erfc(z) e^(z^2) / t in t - 1/2, where t = 1 / (1 + z / 4), for z <= {ERFC_REACH}
///   log:  (2 atanh(s) - 2 s) / s^3 in s^2, for |s| <= 3 - 2 sqrt(2)
///   sin:  (sin(r) - r) / r^3 in r^2, for |r| <= pi / 2
///   atan: (atan(t) - t) / t^3 in t^2, for |t| <= tan(pi / 8)
/// The parts of halfPi add up to pi / 2. All but the last are so short that small multiples of them are exact.
template <typename T>
struct Polynomials;

{specialization("double", DOUBLE_TERMS, half_pi_parts("double", 33, 3))}

{specialization("float", FLOAT_TERMS, half_pi_parts("float", 12, 4))}

}} // namespace dmlref::simd""")
