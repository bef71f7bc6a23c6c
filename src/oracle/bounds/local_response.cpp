// LOCAL_RESPONSE_NORMALIZATION and its gradient.
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "oracle/model/sum.h"

namespace dmlref::oracle {
namespace {

class LocalResponse {
public:
    explicit LocalResponse(const Trial& trial)
        : trial_(trial), input_(trial.input("InputTensor")), size_(trial.integer("LocalSize")),
          axes_(trial.flag("CrossChannel") ? Dims{1} : Dims{2, 3}) {}

    Estimate x(const Dims& at) const { return trial_.given(input_, at); }
    Estimate alphaPerElement() const { return trial_.given(trial_.number("Alpha")) / static_cast<double>(size_); }

    /// Bias + Alpha / LocalSize * (the sum of squares over the window)
    Estimate base(const Dims& centre) const {
        const Estimate squares = sumAround(centre, (size_ - 1) / 2, [&](const Dims& at) { return x(at) * x(at); });
        return trial_.number("Bias") + alphaPerElement() * squares;
    }

    /// Over the elements whose window holds `centre`.
    Estimate sumOverHolders(const Dims& centre, FunctionRef<Estimate(const Dims&)> term) const {
        return sumAround(centre, size_ / 2, term);
    }

private:
    Estimate sumAround(const Dims& centre, Index before, FunctionRef<Estimate(const Dims&)> term) const {
        Dims first = centre;
        Dims extent = Dims::filled(centre.size(), 1);
        for (const Index axis : axes_) {
            first[axis] = std::max<Index>(centre[axis] - before, 0);
            extent[axis] = std::min(centre[axis] - before + size_, input_.size(axis)) - first[axis];
        }
        Sum sum(trial_.arithmetic(), true);
        Dims step = Dims::filled(centre.size(), 0);
        do {
            Dims at = first;
            for (const Index axis : axes_) {
                at[axis] += step[axis];
            }
            sum.add(term(at));
        } while (advance(step, extent));
        return sum.total();
    }

    const Trial& trial_;
    Tensor input_;
    Index size_;
    Dims axes_;
};

void boundLocalResponse(Trial& trial) {
    const LocalResponse op(trial);
    trial.output().forEachOpen(256, [&](Index i, const Dims& at) {
        trial.output().bound(i, op.x(at) / pow(narrowed(op.base(at), trial.arithmetic()), trial.number("Beta")));
    });
}

void boundLocalResponseGradient(Trial& trial) {
    const LocalResponse op(trial);
    const Tensor dy = trial.input("InputGradientTensor");
    const double beta = trial.number("Beta");
    trial.output().forEachOpen(1024, [&](Index i, const Dims& centre) {
        const auto direct = [&](const Dims& at, const Estimate& base) { return trial.given(dy, at) / pow(base, beta); };
        const Estimate indirect = op.sumOverHolders(centre, [&](const Dims& at) {
            const Estimate base = op.base(at);
            return direct(at, base) * op.x(at) / base;
        });
        trial.output().bound(i, direct(centre, op.base(centre)) -
                                    op.alphaPerElement() * (2 * beta) * op.x(centre) * indirect);
    });
}

} // namespace

const Rule localResponseRule{Work::Computes, "The formula step by step, with the power as exp(Beta * log(d)).",
                             boundLocalResponse};
const Rule localResponseGradientRule{Work::Computes, "The formula step by step, with the powers as exp(Beta * log(d)).",
                                     boundLocalResponseGradient};

} // namespace dmlref::oracle
