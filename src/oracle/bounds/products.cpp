// GEMM and CONVOLUTION: sums of products, with the bias as one more term.
#include "oracle/bounds/formulas.h"
#include "oracle/bounds/groups.h"
#include "oracle/bounds/rules.h"
#include "oracle/bounds/terms.h"

namespace dmlref::oracle {
namespace {

OperatorDesc withoutActivation(OperatorDesc desc) {
    desc["FusedActivation"].activations.clear();
    return desc;
}

/// For each output element, the sum of the magnitudes of its terms.
simd::Scratch<double> magnitudesOf(const Trial& trial) {
    OperatorDesc desc = withoutActivation(trial.desc());
    if (trial.type() == OperatorType::Gemm) {
        desc["Alpha"].numbers = {std::abs(desc["Alpha"].numbers[0])};
        desc["Beta"].numbers = {std::abs(desc["Beta"].numbers[0])};
    }
    return trial.resultOnMagnitudes(desc,
                                    {"ATensor", "BTensor", "CTensor", "InputTensor", "FilterTensor", "BiasTensor"});
}

/// The output elements before the activation.
class Products {
public:
    explicit Products(const Trial& trial)
        : trial_(trial), output_(trial.outputs()[0]), terms_(trial),
          hasBias_(trial.has("CTensor") || trial.has("BiasTensor")),
          bias_(trial.inputOr(terms_.isConvolution() ? "BiasTensor" : "CTensor", zero, output_.sizes())),
          alpha_(terms_.isConvolution() ? 1 : trial.number("Alpha")),
          beta_(terms_.isConvolution() || !hasBias_ ? 1 : trial.number("Beta")) {}

    /// Works out `needed` elements: the open ones or, with `everywhere`, all.
    void prepare(Index needed, bool everywhere) {
        const Index stretch = ceilDivide(needed * terms_.count(), termsWorthStudying);
        if (stretch > 1) {
            sample(ceilDivide(output_.count() * terms_.count(), termsWorthStudying), everywhere);
        }
    }

    Estimate operator()(Index i, const Dims& at) const {
        const Estimate sum = samples_.empty() || !isOrdinary(i) ? study(at) : scaledSample(i);
        const Arithmetic& arithmetic = trial_.arithmetic();
        if (!arithmetic.narrows() || !std::isfinite(sum.value)) {
            return sum;
        }
        // The product may be narrowed before Alpha and before the bias, and so may a scaled C.
        const Estimate bias = beta_ * trial_.given(bias_, at);
        const Estimate product{sum.value - bias.value, {}, sum.format};
        const Error narrowing = Error::upTo(float16.ulp(product.value));
        Error error = alpha_ != 1 ? Error::upTo(float16.ulp(product.value / alpha_)) * alpha_ : Error{};
        if (hasBias_) {
            error +=
                product.reach() > float16.largest ? Error::unbounded() : narrowing + narrowed(bias, arithmetic).error;
        }
        return sum.plus(alpha_ == 0 ? narrowed(bias, arithmetic).error : error);
    }

private:
    Estimate study(const Dims& at) const {
        Sum sum(trial_.arithmetic());
        const bool isDefined = terms_.forEach(at, [&](double a, double b) { sum.addProduct(a, b, alpha_); });
        if (hasBias_) {
            sum.add(beta_ * trial_.given(bias_, at));
        }
        // BLAS skips what a factor of 0 multiplies; DirectML does not say.
        const Estimate total = sum.total();
        return isDefined && !(std::isnan(total.value) && (alpha_ == 0 || beta_ == 0)) ? total : total.unbounded();
    }

    /// Special values cannot be told from a sample.
    bool isOrdinary(Index i) const {
        const double magnitude = (*magnitudes_)[i];
        return magnitude > 0 && magnitude < trial_.arithmetic().steps->largest && std::isfinite(output_.actualAt(i));
    }

    /// A large output is cut into stretches. In each, the element whose error is largest for the magnitude of its terms
    /// is studied, and the others take its bound in proportion.
    void sample(Index stretch, bool everywhere) {
        stretch_ = stretch;
        magnitudes_ = magnitudesOf(trial_);
        if (trial_.fusedActivation() != nullptr) {
            values_ = trial_.resultOf(withoutActivation(trial_.desc()));
        }
        samples_.resize(ceilDivide(output_.count(), stretch));
        parallelForEach(std::ssize(samples_), 16 * terms_.count(), [&](Index sample) {
            Index worst = -1;
            double worstShare = -1;
            for (Index i = sample * stretch; i < std::min((sample + 1) * stretch, output_.count()); ++i) {
                if ((everywhere || output_.isOpen(i)) && isOrdinary(i)) {
                    const double share = output_.missAt(i).excess() / (*magnitudes_)[i];
                    worst = share > worstShare ? i : worst;
                    worstShare = std::max(share, worstShare);
                }
            }
            if (worst >= 0) {
                samples_[sample] = study(coordinatesOf(worst, output_.sizes())).error * (1 / (*magnitudes_)[worst]);
            }
        });
    }

    Estimate scaledSample(Index i) const {
        return {values_ ? (*values_)[i] : output_.exactAt(i), samples_[i / stretch_] * (*magnitudes_)[i],
                trial_.arithmetic().steps};
    }

    const Trial& trial_;
    const OutputCheck& output_;
    ProductTerms terms_;
    bool hasBias_;
    Tensor bias_;
    double alpha_;
    double beta_;
    // These are for a large output.
    Index stretch_ = 1;
    /// By stretch, for terms whose magnitudes add up to 1.
    std::vector<Error> samples_;
    std::optional<simd::Scratch<double>> magnitudes_;
    std::optional<simd::Scratch<double>> values_;
};

void boundWithSoftmax(Trial& trial, const Products& products) {
    OutputCheck& output = trial.output();
    const Groups groups(output.sizes(), softmaxAxes(*trial.fusedActivation(), output.sizes().size()));
    output.sharing = groups.length();
    groups.forEach([&](Index group) {
        if (groups.anyOpen(output, group)) {
            std::vector<Estimate> scores;
            for (Index member = 0; member < groups.length(); ++member) {
                const Index i = groups.position(group, member);
                scores.push_back(narrowed(products(i, coordinatesOf(i, output.sizes())), trial.arithmetic()));
            }
            const Exponentials parts(scores, trial.arithmetic());
            groups.bound(output, group, [&](Index member) { return parts.share(member); });
        }
    });
}

void boundProducts(Trial& trial) {
    OutputCheck& output = trial.output();
    const OperatorDesc* activation = trial.fusedActivation();
    const bool isSoftmax = activation != nullptr && findFormula(activation->type()) == nullptr;
    Products products(trial);
    products.prepare(isSoftmax ? output.count() : output.countOpen(), isSoftmax);
    if (isSoftmax) {
        return boundWithSoftmax(trial, products);
    }
    output.forEachOpen(256, [&](Index i, const Dims& at) {
        output.bound(i, withFused(activation, products(i, at), trial.arithmetic()));
    });
}

void settleProducts(Trial& trial) {
    OutputCheck& output = trial.output();
    const OperatorDesc* activation = trial.fusedActivation();
    if (activation != nullptr && activation->type() != OperatorType::ActivationRelu) {
        return;
    }
    const Index length = ProductTerms(trial).count();
    settleTypicalSums(output, length, nullptr);
    if (output.countOpen() > output.count() / 4096) { // a few are quicker to study
        settleTypicalSums(output, length, magnitudesOf(trial).data());
    }
}

} // namespace

const Rule productRule{
    Work::Computes,
    "A sum of products in any order, whose error scales with the magnitudes of its terms. FLOAT16 results may be "
    "narrowed before the bias and before the fused activation, through which the error carries.",
    boundProducts, settleProducts, true};

} // namespace dmlref::oracle
