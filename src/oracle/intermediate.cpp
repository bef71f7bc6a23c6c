#include "oracle/intermediate.h"

#include "core/parallel.h"
#include "simd/transfer.h"

namespace dmlref::oracle {

using model::Error;
using model::Estimate;
using ops::PackedError;

Error errorWithAlternatives(const ops::Limits& limits, Index i) {
    Error error = limits.errorAt(i);
    for (const ops::Alternative& other : limits.alternativesAt(i)) {
        const double exact = limits.exactAt(i);
        const double farthest = std::max(std::abs(other.low - exact), std::abs(other.high - exact));
        error = eitherOf(error, Error::upTo(std::isnan(farthest) ? INFINITY : farthest));
    }
    return error;
}

Tensor Intermediate::allocate(DataType storage) {
    storage_ = storage == type_ ? DataType::Unknown : storage;
    memory_ = std::make_shared<ops::Zeroed<std::byte>>(roundUp(bytesOf(storage, count_), 8));
    data_ = memory_->data();
    return elements();
}

Tensor Intermediate::elements() const {
    return Tensor::over(data_, storage_ == DataType::Unknown ? type_ : storage_, {count_});
}

Intermediate::Intermediate(const ops::Limits& limits, const TensorDesc& tensor, Rounding rounding,
                           const model::Arithmetic& arithmetic)
    : type_(tensor.type), count_(ceilDivide(static_cast<Index>(tensor.totalBytes) * 8, bitsOf(tensor.type))),
      errors_(std::make_shared<ops::Zeroed<PackedError>>(count_)) {
    Tensor view = tensor.view();
    const bool isPacked = view.isPacked();
    const bool rounds = rounding != Rounding::None && isRoundedWhenStored(limits);
    const NumberFormat& format = formatOf(type_);
    std::atomic<bool> isExact = true;
    std::atomic<bool> anyOverflows = false;
    parallelFor(limits.count(), 16, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            Estimate x{0, errorWithAlternatives(limits, i), &arithmetic};
            if (isFloat(type_)) {
                x.value = limits.exactAt(i);
                if (mayOverflow(x, format)) {
                    x = x.unbounded();
                } else if (rounds) {
                    const Error ofStoring = conversionError(x, format);
                    x.error = independently(x.error, rounding == Rounding::Alike ? ofStoring.alike() : ofStoring);
                }
                if (!x.error.isBounded() && std::isfinite(x.value) && !std::isfinite(format.rounded(x.value))) {
                    anyOverflows = true;
                }
            }
            if (!x.isExact()) {
                (*errors_)[isPacked ? i : view.offsetOf(coordinatesOf(i, view.sizes))] = PackedError(x.error);
                if (isExact) {
                    isExact = false;
                }
            }
        }
    });
    overflows_ = anyOverflows;
    view.storage = allocate(isExact || !isFloat(type_) ? type_ : DataType::Float64).storage;
    view.data = data();
    simd::copy(limits.exact(), view);
    if (isExact) {
        errors_.reset();
    }
}

Intermediate Intermediate::roundingsIn(Bytes bytes, const TensorDesc& tensor) {
    Intermediate rounded = Intermediate(bytes).widened(tensor);
    rounded.errors_ = std::make_shared<ops::Zeroed<PackedError>>(rounded.count_);
    const Tensor values = rounded.elements();
    for (Index i = 0; i < rounded.count_; ++i) {
        const double value = values.load<double>(i);
        const double ulp = std::isfinite(value) ? formatOf(tensor.type).ulp(value) : 0;
        (*rounded.errors_)[i] = PackedError(Error::narrowing(ulp).alike());
    }
    return rounded;
}

Intermediate Intermediate::readAs(DataType type) const {
    if (type_ == type || !errors_) {
        return *this;
    }
    Intermediate other = *this;
    simd::copy(elements(), other.allocate(type_));
    other.type_ = type;
    other.count_ = count_ * bitsOf(type_) / bitsOf(type);
    other.errors_ = std::make_shared<ops::Zeroed<PackedError>>(other.count_);
    // Where any of an element's bits is in doubt, it may be anything.
    for (Index bit = 0; bit < other.count_ * bitsOf(type); bit += std::min(bitsOf(type_), bitsOf(type))) {
        if (!(*errors_)[bit / bitsOf(type_)].isZero()) {
            (*other.errors_)[bit / bitsOf(type)] = PackedError(Error::unbounded());
        }
    }
    return other;
}

Intermediate Intermediate::widened(const TensorDesc& tensor) const {
    if (storage_ == DataType::Float64 || tensor.type == DataType::Float64) {
        return *this;
    }
    Intermediate wide = *this;
    wide.type_ = tensor.type;
    wide.count_ = tensor.bufferElements();
    simd::copy(Tensor::over(data_, tensor.type, {wide.count_}), wide.allocate(DataType::Float64));
    return wide;
}

} // namespace dmlref::oracle
