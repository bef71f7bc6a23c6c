// Printed by scripts/codegen/polynomials.py.
#pragma once

namespace dmlref::simd {

/// Chebyshev fits, lowest power first, of:
///   exp:  (e^r - 1 - r) / r^2 in r, for |r| <= ln(2) / 2
///   erf:  erf(z) / z in z^2, for z <= 1
///   erfc: erfc(z) e^(z^2) / t in t - 1/2, where t = 1 / (1 + z / 4), for z <= 11
///   log:  (2 atanh(s) - 2 s) / s^3 in s^2, for |s| <= 3 - 2 sqrt(2)
///   sin:  (sin(r) - r) / r^3 in r^2, for |r| <= pi / 2
///   atan: (atan(t) - t) / t^3 in t^2, for |t| <= tan(pi / 8)
/// The parts of halfPi add up to pi / 2. All but the last are so short that small multiples of them are exact.
template <typename T>
struct Polynomials;

template <>
struct Polynomials<double> {
    // Relative error 2e-16
    static constexpr double exp[] = {0.5000000000000001,     0.16666666666666669,   0.04166666666662348,
                                     0.008333333333330011,   0.0013888888917538296, 0.00019841269863303223,
                                     2.4801520792572694e-05, 2.75572680728901e-06,  2.762032742826824e-07,
                                     2.5100569275813683e-08};
    // Relative error 4e-16
    static constexpr double erf[] = {1.1283791670955121,      -0.376126389031744,      0.11283791670580423,
                                     -0.026866170586496874,   0.005223977154105304,    -0.0008548304871782741,
                                     0.00012054681918310599,  -1.4913300906316395e-05, 1.631035651387174e-06,
                                     -1.5188281247335167e-07, 9.428596956834164e-09};
    // Relative error 3e-14
    static constexpr double erfc[] = {
        0.273998915250123,    0.4882743645401775,   0.7732087022651393,    1.081707662735189,   1.3234063513689391,
        1.3920874850562697,   1.2221042724036804,   0.8438423427597461,    0.3911690396462241,  0.03594923362184755,
        -0.11641225735829049, -0.09046697660763942, -0.004861647893018526, 0.04034313667082738, 0.023772071327712557,
        -0.02950373028886534, 0.006034957171600594};
    // Relative error 5e-16
    static constexpr double log[] = {0.666666666666667,   0.3999999999989819,  0.28571428626570206, 0.2222221103781659,
                                     0.18182896183483085, 0.15331487235865734, 0.14619343453512615};
    // Relative error 2e-18
    static constexpr double sin[] = {-0.16666666666666666,   0.008333333333333316,   -0.00019841269841254698,
                                     2.7557319219088856e-06, -2.505210760753869e-08, 1.6058976700227145e-10,
                                     -7.643950779794643e-13, 2.731201785852335e-15};
    // Relative error 3e-15
    static constexpr double atan[] = {
        -0.3333333333333325, 0.19999999999898274,  -0.14285714266073962, 0.11111109635062964,  -0.09090852509603123,
        0.07691054298962265, -0.06649604617089785, 0.05736276504305233,  -0.04483151242111318, 0.022748017702417335};
    static constexpr double halfPi[] = {1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21};
};

template <>
struct Polynomials<float> {
    // Relative error 1e-07
    static constexpr float exp[] = {5.000000000e-01F, 1.666657631e-01F, 4.166655376e-02F, 8.363292753e-03F,
                                    1.392632562e-03F};
    // Relative error 1e-09
    static constexpr float erf[] = {1.128379166e+00F, -3.761262667e-01F, 1.128359472e-01F, -2.685421201e-02F,
                                    5.189087423e-03F, -8.016864287e-04F, 7.875875063e-05F};
    // Relative error 3e-07
    static constexpr float erfc[] = {2.739989328e-01F, 4.882721930e-01F, 7.732015486e-01F,
                                     1.081957793e+00F, 1.323577458e+00F, 1.384314701e+00F,
                                     1.228917235e+00F, 9.191073292e-01F, 2.442771767e-01F};
    // Relative error 3e-07
    static constexpr float log[] = {6.666668516e-01F, 3.998873183e-01F, 2.958215895e-01F};
    // Relative error 5e-08
    static constexpr float sin[] = {-1.666666596e-01F, 8.333241299e-03F, -1.982262681e-04F, 2.634391899e-06F};
    // Relative error 1e-06
    static constexpr float atan[] = {-3.333328654e-01F, 1.999123394e-01F, -1.402406972e-01F, 8.520153388e-02F};
    static constexpr float halfPi[] = {1.570312500e+00F, 4.837512970e-04F, 7.549533620e-08F, 2.563344152e-12F};
};

} // namespace dmlref::simd
