// FOLD and UNFOLD.
#include "core/parallel.h"
#include "ops/movement/folding.h"
#include "ops/movement/movement.h"
#include "ops/pooling/windows.h"
#include "ops/reading.h"
#include "ops/rules.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

template <typename Desc>
void checkFolding(const Desc& op) {
    foldingOf(op).check();
}

void unfold(const Unfold& op) {
    const Folding folding = foldingOf(op);
    const Windows taps = folding.taps();
    const Tensor columns = folding.columnsByTap();
    parallelForEach(taps.counts(), taps.mostTapsInside(), [&](const Dims& tap) {
        const Tensor rows = columns.at(tap);
        const Box inside = taps.tapsInside(tap);
        if (inside.count() < rows.count()) {
            simd::fill(rows, {rows.type, 0});
        }
        if (inside.count() > 0) {
            simd::copy(taps.elementsUnder(tap, op.InputTensor), inside.of(rows));
        }
    });
}

template <ComputeType T>
void foldAs(const Fold& op) {
    const Folding folding = foldingOf(op);
    const Tensor columns = folding.columnsByTap();
    const auto addTap = [&](const Dims& tap, const Box& part, const Windows& taps, simd::Block<T> sums) {
        const Box inside = taps.tapsInside(tap);
        if (inside.count() > 0) {
            const simd::Scratch<T> terms = simd::readAll<T>(inside.of(columns.at(tap)));
            const T* term = terms.data();
            forEachOffset(taps.elementsUnder(tap, sums.shaped(part.sizes)), [&](Index at) { sums[at] += *term++; });
        }
    };
    sumIntoImage<T>(op.OutputTensor, folding.taps(), addTap);
}

template <typename Real>
void fold(const Fold& op) {
    if (op.OutputTensor.type == DataType::Float64) {
        foldAs<double>(op);
    } else if (isFloat(op.OutputTensor.type)) {
        foldAs<Real>(op);
    } else {
        foldAs<std::uint64_t>(op); // the low bits of a wrapping sum do not depend on its sign
    }
}

} // namespace

void addFolding(Registry& registry) {
    registry.add<Fold>(checkFolding, fold<double>, fold<float>);
    registry.add<Unfold>(checkFolding, unfold);
}

} // namespace dmlref::ops
