// Correct kernels, emulated in plain loops: no order, accumulator or kind of data may raise a false alarm.
#include "checks.h"

#include <doctest/doctest.h>

#include <functional>
#include <random>

namespace dmlref::test {
namespace {

using enum DataType;

/// One way to add terms, rounding every addition to a format.
struct Order {
    std::string name;
    std::function<double(const Values&, const NumberFormat&)> add;
};

double serially(const Values& terms, const NumberFormat& format) {
    double sum = 0;
    for (const double term : terms) {
        sum = format.rounded(sum + term);
    }
    return sum;
}

double inTree(Values terms, const NumberFormat& format) {
    for (std::size_t width = 1; width < terms.size(); width *= 2) {
        for (std::size_t k = 0; k + width < terms.size(); k += 2 * width) {
            terms[k] = format.rounded(terms[k] + terms[k + width]);
        }
    }
    return terms[0];
}

/// Term k goes to part `partOf(k)`.
std::vector<Values> partsOf(const Values& terms, FunctionRef<std::size_t(std::size_t)> partOf) {
    std::vector<Values> parts;
    for (std::size_t k = 0; k < terms.size(); ++k) {
        parts.resize(std::max(parts.size(), partOf(k) + 1));
        parts[partOf(k)].push_back(terms[k]);
    }
    return parts;
}

Values sumsOf(const std::vector<Values>& parts, const NumberFormat& format) {
    Values sums;
    for (const Values& part : parts) {
        sums.push_back(serially(part, format));
    }
    return sums;
}

std::vector<Order> allOrders() {
    std::vector<Order> orders{{"forward", serially}, {"a tree", inTree}};
    orders.push_back({"backward", [](const Values& terms, auto& format) {
                          return serially({terms.rbegin(), terms.rend()}, format);
                      }});
    orders.push_back({"atomics", [bits = std::mt19937(5)](Values terms, auto& format) mutable {
                          for (std::size_t k = terms.size(); k > 1; --k) {
                              std::swap(terms[k - 1], terms[bits() % k]);
                          }
                          return serially(terms, format);
                      }});
    for (const std::size_t width : {2, 3, 9, 32, 256}) {
        const auto lanes = [=](const Values& terms) {
            return partsOf(terms, [=](std::size_t k) { return k % width; });
        };
        orders.push_back({fmt::format("{} lanes", width), [=](const Values& terms, auto& format) {
                              return inTree(sumsOf(lanes(terms), format), format);
                          }});
        orders.push_back({fmt::format("{} lanes in turn", width), [=](const Values& terms, auto& format) {
                              Values inTurn;
                              for (const Values& lane : lanes(terms)) {
                                  inTurn.insert(inTurn.end(), lane.begin(), lane.end());
                              }
                              return serially(inTurn, format);
                          }});
        orders.push_back({fmt::format("blocks of {}", width), [=](const Values& terms, auto& format) {
                              return serially(sumsOf(partsOf(terms, [=](std::size_t k) { return k / width; }), format),
                                              format);
                          }});
    }
    return orders;
}

struct Data {
    const char* name;
    /// Of a row, from normal values of its own.
    double (*term)(const Values& normal, Index k);
};

constexpr Data allData[] = {
    {"normal", [](const Values& z, Index k) { return z[k]; }},
    {"constant", [](const Values& z, Index) { return z[0]; }},
    {"nearly constant", [](const Values& z, Index k) { return z[0] * (1 + 1e-4 * z[k]); }},
    {"narrow", [](const Values& z, Index k) { return 1 + 0.02 * z[0] + 0.01 * z[k]; }},
    {"same-signed", [](const Values& z, Index k) { return std::abs(z[k]); }},
    {"lognormal", [](const Values& z, Index k) { return std::exp(3 * z[k] - 9); }},
    {"a period of 2", [](const Values& z, Index k) { return (k % 2 == 0 ? 1 : -1) * (1 + 0.2 * z[k]); }},
    {"a period of 3", [](const Values& z, Index k) { return z[k % 3]; }},
    {"a period of 64", [](const Values& z, Index k) { return z[k % 64]; }},
    {"a wave",
     [](const Values& z, Index k) { return std::sin(z[0] + static_cast<double>(k) * std::numbers::pi / 16); }},
    {"sorted",
     [](const Values& z, Index k) { return z[0] * (static_cast<double>(k) / static_cast<double>(z.size()) - 0.5); }},
    {"cancelling",
     [](const Values& z, Index k) { return 2 * k < std::ssize(z) ? std::abs(z[k]) : -std::abs(z[k - z.size() / 2]); }},
    {"few values", [](const Values& z, Index k) { return 0.1 * std::round(z[k] + z[0]); }},
    {"an outlier first", [](const Values& z, Index k) { return k == 0 ? 200 + z[0] : 1e-5 * std::abs(z[k]); }},
    {"an outlier within",
     [](const Values& z, Index k) { return k == std::ssize(z) / 2 ? 200 + z[0] : 0.02 * std::abs(z[k]); }},
    {"outliers that cancel",
     [](const Values& z, Index k) { return k == 1                   ? 200
                                           : k == std::ssize(z) - 2 ? -200
                                                                    : 0.01 * z[k]; }},
};

struct Width {
    DataType type;
    const NumberFormat* accumulator;
    const char* profile;
};

constexpr Width allWidths[] = {{Float32, &float32, "default"},
                               {Float16, &float32, "default"},
                               {Float16, &float16, "half"},
                               {Bfloat16, &bfloat16, "accumulator=bfloat16"}};

/// ORACLE_SEED gives a run on other data.
unsigned seed() {
    const std::string text = environmentVariable("ORACLE_SEED");
    return text.empty() ? 1 : static_cast<unsigned>(std::stoul(text));
}

Values rowsOf(const Data& data, Index rows, Index length, DataType type) {
    Values values;
    for (Index row = 0; row < rows; ++row) {
        const Values normal = normalValues(length, seed() * 1000 + static_cast<unsigned>(row));
        for (Index k = 0; k < length; ++k) {
            values.push_back(formatOf(type).rounded(data.term(normal, k)));
        }
    }
    return values;
}

/// `emulate(add, row)` gives the outputs of a row of the input.
using Add = FunctionRef<double(const Values&)>;
void checkAllOrders(const format::Case& testCase, const Values& input, Index rows, const Width& width, const Data& data,
                    FunctionRef<Values(Add, Values)> emulate) {
    const Index length = std::ssize(input) / rows;
    for (const Order& order : allOrders()) {
        Values result;
        for (Index row = 0; row < rows; ++row) {
            const Values outputs = emulate([&](const Values& terms) { return order.add(terms, *width.accumulator); },
                                           {input.begin() + row * length, input.begin() + (row + 1) * length});
            result.insert(result.end(), outputs.begin(), outputs.end());
        }
        const Verdict verdict = verdictOn(testCase, result, Profile::parse(width.profile));
        CHECK_MESSAGE(verdict.status() != Status::Fail, testCase.name, " of ", length, " ", toString(width.type), ", ",
                      std::string(data.name), ", in ", order.name, ": ", toString(verdict));
    }
}

Values mapped(Values values, FunctionRef<double(double)> function) {
    std::transform(values.begin(), values.end(), values.begin(), function);
    return values;
}

void forEachInput(Index rows, std::initializer_list<Index> lengths,
                  FunctionRef<void(const Values&, const Width&, const Data&)> body) {
    for (const Index length : lengths) {
        for (const Width& width : allWidths) {
            for (const Data& data : allData) {
                body(rowsOf(data, rows, length, width.type), width, data);
            }
        }
    }
}

} // namespace

TEST_CASE("sums and averages pass in every order" * doctest::test_suite("orders") * doctest::skip()) {
    constexpr Index rows = 8;
    forEachInput(rows, {66, 2304}, [](const Values& x, const Width& width, const Data& data) {
        format::Case sums = rowSums(width.type, rows, x);
        checkAllOrders(sums, x, rows, width, data, [](Add add, const Values& row) { return Values{add(row)}; });
        (*sums.desc)["Function"].integers = {static_cast<Index>(ReduceFunction::Average)};
        checkAllOrders(sums, x, rows, width, data, [](Add add, const Values& row) {
            const double share = float32.rounded(1 / static_cast<double>(row.size()));
            return Values{add(mapped(row, [&](double term) { return float32.rounded(term * share); }))};
        });
    });
}

TEST_CASE("matrix products pass in every order" * doctest::test_suite("orders") * doctest::skip()) {
    constexpr Index size = 4;
    forEachInput(size, {1152}, [](const Values& a, const Width& width, const Data& data) {
        const Index length = std::ssize(a) / size;
        // A constant, a positive and a normal column, and the first row of A.
        const Values normal = normalValues(length, seed());
        const Values b = tabulate(size * length, [&](Index i) {
            const double columns[] = {0.3, 1 + 0.1 * normal[i % length], normal[i % length], a[i % length] / 8};
            return formatOf(width.type).rounded(columns[i / length]);
        });
        checkAllOrders(product(size, a, b, width.type), a, size, width, data, [&](Add add, const Values& row) {
            return tabulate(size, [&](Index column) {
                return add(tabulate(length, [&](Index k) { return row[k] * b[column * length + k]; }));
            });
        });
    });
}

TEST_CASE("softmax and normalization pass in every order" * doctest::test_suite("orders") * doctest::skip()) {
    forEachInput(1, {1152}, [](const Values& x, const Width& width, const Data& data) {
        const auto step = [](double value) { return float32.rounded(value); };
        checkAllOrders(unary("ACTIVATION_SOFTMAX1", width.type, x, R"("Axes": [0])"), x, 1, width, data,
                       [&](Add add, const Values& row) {
                           const double peak = *std::max_element(row.begin(), row.end());
                           const Values powers =
                               mapped(row, [&](double value) { return step(std::exp(step(value - peak))); });
                           return mapped(powers, [total = add(powers)](double power) { return power / total; });
                       });
        const format::Case normalization = unary("MEAN_VARIANCE_NORMALIZATION1", width.type, x,
                                                 R"("Axes": [0], "NormalizeVariance": true, "Epsilon": 1e-5)");
        checkAllOrders(normalization, x, 1, width, data, [&](Add add, const Values& row) {
            const auto count = static_cast<double>(row.size());
            const Values centred =
                mapped(row, [&, mean = step(add(row) / count)](double value) { return step(value - mean); });
            const double variance =
                step(add(mapped(centred, [&](double value) { return step(value * value); })) / count);
            return mapped(centred, [&](double value) { return value / step(std::sqrt(variance + 1e-5)); });
        });
    });
}

} // namespace dmlref::test
