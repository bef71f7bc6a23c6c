"""Prints src/simd/targets/polynomials.h. Needs mpmath, and is run by hand: the build uses the committed header."""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
ERFC_STRETCH = mp.mpf(1) / 4
ERFC_REACH = 11


def exp_remainder(r: mp.mpf) -> mp.mpf:
    return mp.hyp1f1(1, 3, r) / 2


def erf_quotient(square: mp.mpf) -> mp.mpf:
    return mp.erf(mp.sqrt(square)) / mp.sqrt(square)


def erfc_quotient(u: mp.mpf) -> mp.mpf:
    t = u + mp.mpf(1) / 2
    z = (1 / t - 1) / ERFC_STRETCH
    return mp.erfc(z) * mp.exp(z * z) / t


def array(name: str, c_type: str, function: Callable[[mp.mpf], mp.mpf], ends: list[mp.mpf], terms: int) -> str:
    coefficients = mp.chebyfit(function, ends, terms)
    samples = mp.linspace(ends[0] + mp.eps, ends[1], 400)
    error = max(abs(mp.polyval(coefficients, x) / function(x) - 1) for x in samples)
    values = ", ".join(f"{float(c):.9e}F" if c_type == "float" else repr(float(c)) for c in reversed(coefficients))
    return f"    // Relative error {float(error):.0e}\n    static constexpr {c_type} {name}[] = {{{values}}};"


def specialization(c_type: str, exp_terms: int, erf_terms: int, erfc_terms: int) -> str:
    half = mp.mpf(1) / 2
    arrays = [
        array("exp", c_type, exp_remainder, [-mp.ln2 * 0.501, mp.ln2 * 0.501], exp_terms),
        array("erf", c_type, erf_quotient, [mp.mpf(0), mp.mpf(1)], erf_terms),
        array("erfc", c_type, erfc_quotient, [1 / (1 + ERFC_STRETCH * ERFC_REACH) - half, half], erfc_terms),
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
template <typename T>
struct Polynomials;

{specialization("double", 10, 11, 17)}

{specialization("float", 5, 7, 9)}

}} // namespace dmlref::simd""")
