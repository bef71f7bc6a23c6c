// Operators that make their output from their fields.
#include "core/parallel.h"
#include "ops/fill/float_value.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/lanes.h"
#include "simd/transfer.h"

#include <algorithm>
#include <array>

namespace dmlref::ops {
namespace {

using simd::Block;

template <typename Desc>
void checkValueType(const Desc& op) {
    requireScalarType("ValueDataType", op.ValueDataType, op.OutputTensor);
}

/// `formula(first, values)` sets the elements from row-major position `first` on, which is a multiple of blockLength.
template <ComputeType T, typename Formula>
void generate(const Tensor& output, const Formula& formula) {
    const Index count = output.count();
    parallelForEach(ceilDivide(count, simd::blockLength), simd::blockLength, [&](Index block) {
        const Index first = block * simd::blockLength;
        T storage[simd::blockLength];
        const Block<T> values(storage, std::min(simd::blockLength, count - first));
        formula(first, values);
        simd::write(output, first, values);
    });
}

void fillValueConstant(const FillValueConstant& op) {
    simd::fill(op.OutputTensor, op.Value);
}

template <ComputeType T>
void fillSequenceAs(const FillValueSequence& op) {
    const auto start = op.ValueStart.as<T>();
    const auto delta = op.ValueDelta.as<T>();
    // Vectors are slow to convert and to multiply 64-bit integers, so each block starts from these.
    const simd::Scratch<T> steps(std::min(simd::blockLength, op.OutputTensor.count()));
    for (Index i = 0; i < steps.size(); ++i) {
        steps[i] = static_cast<T>(i) * (std::is_integral_v<T> ? delta : 1);
    }
    generate<T>(op.OutputTensor, [&](Index first, Block<T> values) {
        simd::forEachLane(values.size(), [=, before = static_cast<T>(first), step = steps.data()](Index i) {
            values[i] = std::is_integral_v<T> ? start + before * delta + step[i] : start + (before + step[i]) * delta;
        });
    });
}

// Also in fast mode this uses double, as a float cannot count beyond 2^24.
void fillValueSequence(const FillValueSequence& op) {
    isFloat(op.ValueDataType) ? fillSequenceAs<double>(op) : fillSequenceAs<std::uint64_t>(op);
}

void diagonalMatrix1(const DiagonalMatrix1& op) {
    const Tensor& output = op.OutputTensor;
    if (op.InputTensor) {
        simd::copy(*op.InputTensor, output);
    } else {
        simd::fill(output, {output.type, 0});
    }
    const Index width = output.size(-1);
    parallelForEach(output.size(-2), output.count() / output.size(-2), [&](Index y) {
        const auto fillColumns = [&](Index begin, Index end) {
            if (begin < end) {
                simd::fill(output.select(-2, y).slice(-1, begin, end - begin), op.Value);
            }
        };
        const Index begin = std::clamp<Index>(y + op.DiagonalFillBegin, 0, width);
        const Index end = std::clamp<Index>(y + op.DiagonalFillEnd, 0, width);
        if (op.DiagonalFillBegin <= op.DiagonalFillEnd) {
            fillColumns(begin, end);
        } else {
            fillColumns(0, end);
            fillColumns(begin, width);
        }
    });
}

void diagonalMatrix(const DiagonalMatrix& op) {
    const Tensor& output = op.OutputTensor;
    diagonalMatrix1({std::nullopt, output, output.type, Scalar::of(output.type, op.Value), op.Offset, op.Offset + 1});
    if (!convertsInRange(op.Value, output.type)) {
        for (Index y = std::max<Index>(-op.Offset, 0); y < std::min(output.size(-2), output.size(-1) - op.Offset);
             ++y) {
            output.select(-2, y).select(-1, y + op.Offset).markAllUndefined();
        }
    }
}

/// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3").
struct Philox {
    static constexpr Index wordsPerBlock = 4;
    static constexpr Index stateWords = 6;

    /// Four of the counter, least significant first, then two of the key.
    std::array<std::uint64_t, stateWords> words;

    Philox advancedBy(Index blocks) const {
        Philox next = *this;
        auto carry = static_cast<std::uint64_t>(blocks);
#pragma GCC unroll 4
        for (std::uint64_t& word : std::span(next.words).first<wordsPerBlock>()) {
            carry += word;
            word = carry & UINT32_MAX;
            carry >>= 32;
        }
        return next;
    }

    /// The words of this block and the next ones, up to blockLength of them.
    void fill(Block<std::uint64_t> values) const {
        const Index blocks = ceilDivide(values.size(), wordsPerBlock);
        std::uint32_t c[wordsPerBlock][simd::blockLength / wordsPerBlock];
        for (Index i = 0; i < blocks; ++i) {
            const Philox at = advancedBy(i);
#pragma GCC unroll 4
            for (Index word = 0; word < wordsPerBlock; ++word) {
                c[word][i] = static_cast<std::uint32_t>(at.words[word]);
            }
        }
        for (std::uint64_t round = 0; round < 10; ++round) {
            const auto k0 = static_cast<std::uint32_t>(words[4] + round * 0x9E3779B9);
            const auto k1 = static_cast<std::uint32_t>(words[5] + round * 0xBB67AE85);
            simd::forEachLane(blocks, [&c, k0, k1](Index i) {
                const std::uint64_t p = std::uint64_t{0xD2511F53} * c[0][i];
                const std::uint64_t q = std::uint64_t{0xCD9E8D57} * c[2][i];
                c[0][i] = static_cast<std::uint32_t>(q >> 32) ^ c[1][i] ^ k0;
                c[1][i] = static_cast<std::uint32_t>(q);
                c[2][i] = static_cast<std::uint32_t>(p >> 32) ^ c[3][i] ^ k1;
                c[3][i] = static_cast<std::uint32_t>(p);
            });
        }
        for (Index word = 0; word < wordsPerBlock; ++word) {
            for (Index i = 0; i * wordsPerBlock + word < values.size(); ++i) {
                values[i * wordsPerBlock + word] = c[word][i];
            }
        }
    }
};

void checkRandomGenerator(const RandomGenerator& op) {
    const Tensor& state = op.InputStateTensor;
    requireSizes(state, Dims::filled(state.rank() - 1, 1).followedBy({Philox::stateWords}),
                 "the six words of a Philox state");
}

void randomGenerator(const RandomGenerator& op) {
    Philox state;
    simd::read(op.InputStateTensor, 0, Block(state.words.data(), Philox::stateWords));
    generate<std::uint64_t>(op.OutputTensor, [&](Index first, Block<std::uint64_t> values) {
        state.advancedBy(first / Philox::wordsPerBlock).fill(values);
    });
    if (op.OutputStateTensor) {
        Philox next = state.advancedBy(ceilDivide(op.OutputTensor.count(), Philox::wordsPerBlock));
        simd::write(*op.OutputStateTensor, 0, Block(next.words.data(), Philox::stateWords));
    }
}

} // namespace

void addFillOperators(Registry& registry) {
    registry.add<FillValueConstant>(checkValueType, fillValueConstant);
    registry.add<FillValueSequence>(checkValueType, fillValueSequence);
    registry.add<DiagonalMatrix>(tableRulesOnly, diagonalMatrix);
    registry.add<DiagonalMatrix1>(checkValueType, diagonalMatrix1);
    registry.add<RandomGenerator>(checkRandomGenerator, randomGenerator);
}

} // namespace dmlref::ops
