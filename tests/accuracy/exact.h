#pragma once

#include <mpfr.h>

namespace dmlref::test {

/// An MPFR number, with far more bits than any result needs.
class Exact {
public:
    Exact(double value) {
        mpfr_init2(value_, 63);
        mpfr_set_d(value_, value, MPFR_RNDN);
    }
    Exact(const Exact& other) : Exact(0) { mpfr_set(value_, other.value_, MPFR_RNDN); }
    Exact& operator=(const Exact&) = delete;
    ~Exact() { mpfr_clear(value_); }

    double toDouble() const { return mpfr_get_d(value_, MPFR_RNDN); }

    /// x.then(mpfr_exp)
    Exact then(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)) const {
        Exact result(0);
        function(result.value_, value_, MPFR_RNDN);
        return result;
    }
    Exact then(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), const Exact& other) const {
        Exact result(0);
        function(result.value_, value_, other.value_, MPFR_RNDN);
        return result;
    }

    friend Exact operator+(const Exact& a, const Exact& b) { return a.then(mpfr_add, b); }
    friend Exact operator*(const Exact& a, const Exact& b) { return a.then(mpfr_mul, b); }
    friend Exact operator/(const Exact& a, const Exact& b) { return a.then(mpfr_div, b); }
    friend bool operator<(const Exact& a, const Exact& b) { return mpfr_less_p(a.value_, b.value_) != 0; }

private:
    mpfr_t value_;
};

} // namespace dmlref::test
