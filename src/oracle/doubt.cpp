#include "oracle/doubt.h"

#include "oracle/statistics.h"

namespace dmlref::oracle {
namespace {

constexpr double farShare = 0.25;
constexpr double meanFarShare = 0.1;

/// The absolute errors of single functions, and what is left of a cancellation of ordinary numbers, lie below this.
/// Next to a true value of about 0 they look large, and yet the element is checked as well as it can be.
constexpr double negligible = 0x1p-10;

} // namespace

Distance::Distance(const Comparison& comparison) {
    const ops::Limits& limits = comparison.limits();
    const double typical = typicalSizeOf(comparison);
    const auto sizeAt = [&](Index i) { return std::max(std::abs(comparison.exactAt(i)), typical); };
    Index far = 0;
    Index farAndTelling = 0;
    double shares = 0;
    comparison.forEachOffBy(meanFarShare / 100 * typical, [&](Index i) {
        const double excess = comparison.missAt(i).excess();
        const bool isBounded = limits.errorAt(i).isBounded();
        if (excess == 0 || comparison.isAlternative(i) || (isBounded && !isFloat(limits.type()))) {
            return;
        }
        const double share = std::isfinite(comparison.exactAt(i)) ? excess / sizeAt(i) : INFINITY;
        shares += std::min(share, 1.0);
        if (share > farShare) {
            isFar = true;
            far += !isBounded || excess > negligible ? 1 : 0;
            farAndTelling += sizeAt(i) > 0 && !(std::abs(comparison.exactAt(i)) <= farShare * typical) ? 1 : 0;
        }
    });
    isFar = isFar || shares > meanFarShare * static_cast<double>(comparison.count());
    if (far > 0) {
        Index telling = 0;
        for (Index i = 0; i < comparison.count(); ++i) {
            const bool zeroIsClose = typical > 0 && std::abs(comparison.exactAt(i)) <= farShare * typical;
            telling += limits.isUndefined(i) || zeroIsClose ? 0 : 1;
        }
        isMostlyFar = far > telling - (typical > 0 ? farAndTelling : far);
    }
}

bool isFarAt(const Comparison& comparison, Index i) {
    const double size = std::max(std::abs(comparison.exactAt(i)), typicalSizeOf(comparison));
    return comparison.missAt(i).excess() > farShare * size;
}

} // namespace dmlref::oracle
