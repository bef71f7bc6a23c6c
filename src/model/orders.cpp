#include "model/orders.h"

#include <vector>

namespace dmlref::model {
namespace {

/// Adds element i of `values` to element i mod `stride` of `lanes`, which may be the same memory.
std::span<double> fold(std::span<const double> values, std::size_t stride, double* lanes) {
    if (lanes != values.data()) {
        std::copy_n(values.begin(), stride, lanes);
    }
    for (std::size_t first = stride; first < values.size(); first += stride) {
        const std::size_t count = std::min(stride, values.size() - first);
        for (std::size_t lane = 0; lane < count; ++lane) {
            lanes[lane] += values[first + lane];
        }
    }
    return {lanes, stride};
}

/// Lanes that are summed one after another, from either end. If they are joined only at the end, partial sums are
/// smaller. Within a lane they stray from a straight line as in the serial order, but with only its share of the terms.
/// Returns whether they are the worst order so far.
bool tryLanes(std::span<const double> lanes, double count, double total, double straying, Orders& orders) {
    double partial = 0;
    double partials = 0;
    double squares = 0;
    double lowest = 0;
    double highest = 0;
    for (const double lane : lanes) {
        squares += partial * (partial + lane) + lane * lane * (1.0 / 3);
        partials += partial + lane / 2;
        partial += lane;
        lowest = std::min(lowest, partial);
        highest = std::max(highest, partial);
    }
    orders.peak = std::max({orders.peak, highest, -lowest, highest - total, total - lowest});
    const auto stride = static_cast<double>(lanes.size());
    const double backward = stride * total * total - 2 * total * partials + squares;
    const double root = std::sqrt(std::max({squares, backward, 0.0}) * count / stride) + straying / stride;
    orders.partialSquares = std::max(orders.partialSquares, root * root);
    return orders.partialSquares == root * root;
}

} // namespace

Orders studyOrders(std::span<const double> terms, const NumberFormat& accumulator, const Dims& strides) {
    SerialSum forward(accumulator);
    SerialSum backward(accumulator);
    double squares = 0;
    double weightedPartials = 0;
    Index signs = 0;
    Index nonzeros = 0;
    for (std::size_t k = 0; k < terms.size(); ++k) {
        forward.add(terms[k]);
        backward.add(terms[terms.size() - 1 - k]);
        squares += terms[k] * terms[k];
        weightedPartials += static_cast<double>(static_cast<Index>(k) + 1) * forward.exact;
        signs += static_cast<Index>(terms[k] > 0) - static_cast<Index>(terms[k] < 0);
        nonzeros += static_cast<Index>(terms[k] != 0);
    }
    const Orders serial{.partialSquares = std::max(forward.partialSquares, backward.partialSquares),
                        .peak = std::max(forward.peak, backward.peak),
                        .serialError = std::max(forward.largestError, backward.largestError),
                        .imbalance =
                            static_cast<double>(std::abs(signs)) / static_cast<double>(std::max<Index>(nonzeros, 1))};

    Orders orders = serial;
    const auto count = static_cast<double>(terms.size());
    // The root of the sum of the squared distances of the partial sums from their straight line.
    const double slope = forward.exact / count;
    const double ofLine = slope * slope * count * (count + 1) * (2 * count + 1) / 6;
    const double straying = std::sqrt(std::max(forward.partialSquares - 2 * slope * weightedPartials + ofLine, 0.0));
    const std::size_t widest = terms.size() / 2;
    std::vector<double> memory(widest);
    std::size_t worstStride = 1;
    std::span<const double> lanes = terms;
    for (std::size_t stride = std::bit_floor(widest); stride >= 2; stride /= 2) {
        lanes = fold(lanes, stride, memory.data());
        worstStride = tryLanes(lanes, count, forward.exact, straying, orders) ? stride : worstStride;
    }
    for (const Index stride : Dims{3, 9}.followedBy(strides)) {
        const auto width = static_cast<std::size_t>(stride);
        if (width <= widest && !std::has_single_bit(width) &&
            tryLanes(fold(terms, width, memory.data()), count, forward.exact, straying, orders)) {
            worstStride = width;
        }
    }
    // Lanes that gather terms of one sign make partial sums far larger than chance does, and drift by themselves.
    if (orders.partialSquares > 4 * serial.partialSquares && orders.peak * orders.peak > 16 * squares) {
        SerialSum inTurn(accumulator);
        for (std::size_t lane = 0; lane < worstStride; ++lane) {
            for (std::size_t k = lane; k < terms.size(); k += worstStride) {
                inTurn.add(terms[k]);
            }
        }
        orders.serialError = std::max(orders.serialError, inTurn.largestError);
    }
    orders.repeats = repeatsAmong(terms, accumulator.ulp(orders.peak));
    return orders;
}

double partialSquaresInRuns(std::span<const double> terms, Index run) {
    double partial = 0;
    double squares = 0;
    for (Index k = 0; k < std::ssize(terms); ++k) {
        partial = (k % run == 0 ? 0 : partial) + terms[k];
        squares += partial * partial;
    }
    return squares;
}

/// Rounding errors average out over values that are spread smoothly, however densely. So what counts is how many more
/// pairs lie close together than the pairs at a larger distance suggest. Enough values are drawn to see one repeat.
Repeats repeatsAmong(std::span<const double> values, double grid) {
    constexpr double widening = 16;
    const auto wanted = std::min(values.size(), static_cast<std::size_t>(4 * std::sqrt(values.size())));
    const double stretch = static_cast<double>(values.size()) / static_cast<double>(wanted);
    std::vector<double> drawn;
    drawn.reserve(wanted);
    for (std::uint64_t i = 0, first = 0; i < wanted; ++i) {
        // One from each stretch, at a place that no period of the data follows.
        const auto end =
            std::min<std::uint64_t>(static_cast<Index>(static_cast<double>(i + 1) * stretch), values.size());
        const double value = values[first + (((i + 1) * (i + 3) * 0x9e3779b97f4a7c15 >> 40) * (end - first) >> 24)];
        if (value != 0 && std::isfinite(value)) {
            drawn.push_back(value);
        }
        first = end;
    }
    std::sort(drawn.begin(), drawn.end());
    Index close = 0;
    Index around = 0;
    std::vector<double> repeated;
    for (Index i = 1, closeFirst = 0, aroundFirst = 0; i < std::ssize(drawn); ++i) {
        const double width = std::min(grid / 2, std::abs(drawn[i]) / 64);
        if (drawn[i] - drawn[i - 1] > widening * width) {
            closeFirst = aroundFirst = i;
            continue;
        }
        while (drawn[i] - drawn[closeFirst] > width) {
            ++closeFirst;
        }
        while (drawn[i] - drawn[aroundFirst] > widening * width) {
            ++aroundFirst;
        }
        close += i - closeFirst;
        around += i - aroundFirst;
        if (i > closeFirst) {
            repeated.insert(repeated.end(), i - closeFirst == 1 ? 2 : 1, drawn[i]);
        }
    }
    const double smooth = 1.25 * static_cast<double>(around) / widening;
    const double byChance = wanted == values.size() ? 0 : 3 * std::sqrt(smooth) + 2;
    const double excess = static_cast<double>(close) - smooth - byChance;
    if (excess <= 0) {
        return {};
    }
    const auto count = static_cast<double>(drawn.size());
    const double nonzeros = count * stretch;
    const double terms = std::min(static_cast<double>(repeated.size()) * stretch, nonzeros);
    return {.others = std::min(excess / (1 - 1.25 / widening) / (count * (count - 1) / 2), 1.0) * (nonzeros - 1),
            .terms = terms,
            .values = std::move(repeated)};
}

} // namespace dmlref::model
