// What one output of an operator may be: its true values, and how far from them a backend may stray.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"
#include "model/estimate.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace dmlref::ops {

/// Tensor::load, inline for the types of most true values and results.
inline double numberAt(const Tensor& tensor, Index offset) {
    const auto stored = [&](auto number) -> double {
        std::memcpy(&number, tensor.data + offset * Index{sizeof number}, sizeof number);
        return number;
    };
    return tensor.storage == DataType::Float64   ? stored(0.0)
           : tensor.storage == DataType::Float32 ? stored(0.0F)
                                                 : tensor.load<double>(offset);
}

/// An Error in half the memory, rounded up to 20 fraction bits. All zeros is no error.
class PackedError {
public:
    PackedError() = default;
    explicit PackedError(const model::Error& error)
        : worst_(packed(error.limit())), systematic_(packed(error.systematic)), deviation_(packed(error.deviation)),
          proportional_(packed(error.proportional)) {}

    static PackedError upTo(double size) {
        PackedError error{};
        error.worst_ = error.systematic_ = packed(size);
        return error;
    }

    /// That of the unpacked error, or a little more.
    double limit() const { return sizeOf(worst_); }
    model::Error unpacked() const {
        const model::Error error{sizeOf(worst_), sizeOf(systematic_), sizeOf(deviation_), sizeOf(proportional_)};
        return error.isBounded() ? error : model::Error::unbounded();
    }
    bool isZero() const { return worst_ == 0; }

private:
    static std::uint32_t packed(double size) {
        const double ordered = std::isnan(size) ? INFINITY : std::max(size, 0.0);
        return static_cast<std::uint32_t>((std::bit_cast<std::uint64_t>(std::abs(ordered)) + UINT32_MAX) >> 32);
    }
    static double sizeOf(std::uint32_t bits) { return std::bit_cast<double>(std::uint64_t{bits} << 32); }

    std::uint32_t worst_;
    std::uint32_t systematic_;
    std::uint32_t deviation_;
    std::uint32_t proportional_;
};

/// An array that the system zeroes, so that pages that stay untouched cost nothing.
template <typename T>
class Zeroed {
public:
    explicit Zeroed(Index count) : memory_(static_cast<T*>(std::calloc(static_cast<std::size_t>(count), sizeof(T)))) {
        if (memory_ == nullptr) {
            throw std::bad_alloc();
        }
    }

    T* data() const { return memory_.get(); }
    T& operator[](Index i) const { return memory_.get()[i]; }

private:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    std::unique_ptr<T, Free> memory_;
};

/// Each mark is 0 or 1.
Index countMarks(std::span<const std::uint8_t> marks);

/// Values that are legal although no error reaches them: the other side of a tie, say. Two NaNs stand for NaN.
struct Alternative {
    double low;
    double high;
};

/// The elements of a row have one mean, or one divisor. So however wrong that may be, they must agree about it.
struct RowMember {
    Index element;
    /// The same for all members of a row.
    Index row;
    /// The element's change for each unit of the row's common error.
    double sensitivity;
    /// Its error apart from that.
    model::Error own;
    /// The true value of the sum whose relative error the common one is, or NaN.
    double sum;
};

/// Elements are numbered in row-major order. Their limits are worked out on demand, and an element's limit does not
/// depend on which others are wanted. One that a definition leaves alone must be exact. Threads may work on different
/// elements at once.
class Limits {
public:
    /// `storage` is the type in which the true values are kept.
    Limits(DataType type, const Dims& sizes, DataType storage);

    DataType type() const { return exact_.type; }
    const Dims& sizes() const { return exact_.sizes; }
    Index count() const { return count_; }
    /// Packed, and set up for the kernel to mark undefined elements.
    const Tensor& exact() const { return exact_; }
    double exactAt(Index i) const { return numberAt(exact_, i); }
    bool isUndefined(Index i) const { return undefined_[i] != 0; }

    // ---- Which limits are wanted

    void want(Index i) { wanted_[i] = 1; }
    void wantAll();
    /// Takes a 1 for each further element that is wanted, and a 0 for the others.
    void wantMarked(const std::uint8_t* marks);
    void dropWanted(Index i) { wanted_[i] = 0; }
    void wantNone();
    bool isWanted(Index i) const { return wanted_[i] != 0; }
    /// The first wanted element from `i` on, or else `end`.
    Index nextWanted(Index i, Index end) const { return i >= end ? end : isWanted(i) ? i : searchWanted(i, end); }
    bool wantsAny(Index first, Index count) const { return nextWanted(first, first + count) < first + count; }
    bool wantsAny() const { return wantsAny(0, count_); }
    Index wantedAmong(Index first, Index count) const;
    /// `part` is a view of exact().
    bool wantsAnyOf(const Tensor& part) const;

    /// Calls `body(i, coordinates)` for each wanted element, on all threads.
    void forEachWanted(Index costPerElement, FunctionRef<void(Index, const Dims&)> body) const;
    /// Sets each wanted element to `formula(coordinates)`, on all threads.
    void define(Index costPerElement, FunctionRef<model::Estimate(const Dims&)> formula);
    /// Sets each wanted element of a view of exact() to `formula(its position in the view)`.
    void definePart(const Tensor& part, FunctionRef<model::Estimate(Index)> formula);
    /// The same for a row. `member(position)` gives RowMember's sensitivity and own error.
    void defineRow(const Tensor& part, FunctionRef<model::Estimate(Index)> formula,
                   FunctionRef<std::pair<double, model::Error>(Index)> member, double sum = NAN);

    // ---- The limits

    /// Also makes any value legal where the formula and the kernel disagree about an infinity or a NaN.
    void set(Index i, const model::Estimate& estimate);
    void set(Index i, const model::Error& error) { errors_[i] = PackedError(error); }
    /// Gives each wanted element from `first` on any error up to its floor.
    void setFloors(Index first, std::span<const double> floors);
    void allow(Index i, const Alternative& alternative);
    /// For an integer output: any rounding of what the estimate allows.
    void allowAnyRounding(Index i, const model::Estimate& estimate);

    model::Error errorAt(Index i) const { return isUndefined(i) ? model::Error::unbounded() : errors_[i].unpacked(); }
    const PackedError* errors() const { return errors_.data(); }
    /// Not while limits are being set.
    std::span<const Alternative> alternativesAt(Index i) const {
        const auto found = alternatives_.find(i);
        return found == alternatives_.end() ? std::span<const Alternative>() : found->second;
    }

    /// Makes the wanted elements exact again.
    void forgetWanted();
    void forgetAlternatives() { alternatives_.clear(); }

    /// How many times the definition gave another value than the kernel. Tests hold this at 0.
    Index disagreements() const { return disagreements_; }

    /// Whether a definition should say how the wanted elements of a row hang together, and what it said.
    bool wantsRows = false;
    std::vector<RowMember> rowMembers;
    /// How many neighbouring elements may have the same errors.
    Index sharing = 1;
    /// Whether a value that the type does not hold may become either neighbour.
    bool roundsEitherWay = false;

private:
    Index searchWanted(Index i, Index end) const;

    Tensor exact_;
    Index count_;
    Zeroed<std::byte> values_;
    Zeroed<std::uint8_t> undefined_;
    Zeroed<std::uint8_t> wanted_;
    Zeroed<PackedError> errors_;
    std::mutex mutex_;
    std::map<Index, std::vector<Alternative>> alternatives_;
    std::atomic<Index> disagreements_ = 0;
};

} // namespace dmlref::ops
