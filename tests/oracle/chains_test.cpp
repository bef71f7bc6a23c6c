// Short chains that backends fuse: they pass in steps and fused, and their limits are about those of one operator.
#include "checks.h"
#include "format/desc_json.h"
#include "ops/graph_values.h"
#include "ops/operator.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using enum DataType;

/// A graph on tensors of `rows` rows, in any float type.
class Chain {
public:
    struct Value {
        GraphSource source;
        std::vector<Index> sizes;
    };

    explicit Chain(DataType type, DataType inputType) : type_(type), inputType_(inputType) {}

    Value input(Index rows, Index columns, double scale = 1) {
        const Values values = normalValues(rows * columns, static_cast<unsigned>(inputs_.size()) + 1, 0, scale);
        inputs_.push_back(bufferOf(type_, valuesOf(bufferOf(inputType_, values))));
        graph_.inputs.push_back(fmt::format("input{}", inputs_.size()));
        return {{GraphSource::graphInput, std::ssize(inputs_) - 1}, {rows, columns}};
    }

    Value unary(const char* type, const Value& x, const std::string& fields = "") {
        return add(type, fmt::format(R"("InputTensor": {}, {})", tensor(type_, x.sizes), fields), {x.source}, x.sizes);
    }
    /// `b` may have one column.
    Value binary(const char* type, const Value& a, const Value& b) {
        const std::string broadcast = fmt::format(R"({{"DataType": "{}", "Sizes": {}, "Strides": [{}, {}]}})", type_,
                                                  toString(a.sizes), b.sizes[1], b.sizes[1] > 1 ? 1 : 0);
        return add(type, fmt::format(R"("ATensor": {}, "BTensor": {})", tensor(type_, a.sizes), broadcast),
                   {a.source, b.source}, a.sizes);
    }
    Value reduce(const char* function, const Value& x) {
        return add("REDUCE",
                   fmt::format(R"("Function": "{}", "Axes": [1], "InputTensor": {})", function, tensor(type_, x.sizes)),
                   {x.source}, {x.sizes[0], 1});
    }
    Value product(const Value& a, const Value& b, double alpha = 1) {
        return add(
            "GEMM",
            fmt::format(R"("ATensor": {}, "BTensor": {}, "TransA": "NONE", "TransB": "NONE", "Alpha": {}, "Beta": 0)",
                        tensor(type_, a.sizes), tensor(type_, b.sizes), alpha),
            {a.source, b.source, std::nullopt}, {a.sizes[0], b.sizes[1]});
    }
    Value softmax(const Value& x) {
        const Value powers = unary("ELEMENT_WISE_EXP", binary("ELEMENT_WISE_SUBTRACT", x, reduce("MAX", x)));
        return binary("ELEMENT_WISE_DIVIDE", powers, reduce("SUM", powers));
    }

    /// In float32 arithmetic, with every node's result rounded to the chain's type.
    Values run() {
        graph_.outputs = {{"result", GraphSource{std::ssize(graph_.nodes) - 1, 0}}};
        format::Buffer result = format::Buffer::of(*graph_.tensorAt(*graph_.outputs[0].source));
        Executor({.threads = 1, .precision = Precision::Fast}).run([&] {
            result.bytes = ops::computeValues(graph_, bytes()).at(*graph_.outputs[0].source);
        });
        return valuesOf(result);
    }
    Verdict judge(const Values& result) const {
        const format::Buffer buffer = bufferOf(type_, result);
        const oracle::OutputBuffer output{buffer.bytes};
        return oracle::judgeGraph(graph_, bytes(), {&output, 1});
    }

private:
    Value add(const char* type, const std::string& fields, std::vector<std::optional<GraphSource>> inputs,
              std::vector<Index> sizes) {
        const format::Json object = format::Json::parse(
            fmt::format(R"({{"type": "{}", "desc": {{"OutputTensor": {}, {}}}}})", type, tensor(type_, sizes), fields));
        graph_.nodes.push_back({fmt::format("{}{}", type, graph_.nodes.size()),
                                format::readOperatorDesc(object["type"], object["desc"]), std::move(inputs)});
        return {{std::ssize(graph_.nodes) - 1, 0}, std::move(sizes)};
    }
    std::vector<oracle::Bytes> bytes() const {
        std::vector<oracle::Bytes> all;
        for (const format::Buffer& input : inputs_) {
            all.emplace_back(input.bytes);
        }
        return all;
    }

    DataType type_;
    DataType inputType_;
    Graph graph_;
    std::vector<format::Buffer> inputs_;
};

void normalize(Chain& c, double scale) {
    const Chain::Value x = c.input(4, 1024, scale);
    const Chain::Value squares = c.reduce("AVERAGE", c.binary("ELEMENT_WISE_MULTIPLY", x, x));
    c.binary("ELEMENT_WISE_DIVIDE", x,
             c.unary("ELEMENT_WISE_SQRT", squares, R"("ScaleBias": {"Scale": 1, "Bias": 1e-5})"));
}

struct Recipe {
    const char* name;
    void (*build)(Chain&);
    /// A relative fault that must fail in a narrow type, in its epsilons.
    double fault = 16;
};

constexpr Recipe recipes[] = {
    {"rotary embedding",
     [](Chain& c) {
         const auto term = [&] {
             const Chain::Value x = c.input(4, 256);
             return c.binary("ELEMENT_WISE_MULTIPLY", x, c.input(4, 256));
         };
         const Chain::Value first = term();
         c.binary("ELEMENT_WISE_SUBTRACT", first, term());
     }},
    {"SwiGLU",
     [](Chain& c) {
         const Chain::Value x = c.input(4, 256);
         const Chain::Value gate =
             c.unary("ACTIVATION_SWISH", c.product(x, c.input(256, 512, 0.06)), R"("SigmoidInputScale": 1)");
         const Chain::Value hidden = c.binary("ELEMENT_WISE_MULTIPLY", gate, c.product(x, c.input(256, 512, 0.06)));
         c.product(hidden, c.input(512, 64, 0.05));
     }},
    {"RMS normalization", [](Chain& c) { normalize(c, 1); }},
    {"softmax", [](Chain& c) { c.softmax(c.input(4, 1024)); }},
    {"attention",
     [](Chain& c) {
         const Chain::Value query = c.input(8, 64);
         const Chain::Value weights = c.softmax(c.product(query, c.input(64, 512), 0.125));
         c.product(weights, c.input(512, 64));
     },
     48},
};

} // namespace

TEST_CASE("chains pass in steps and fused, by derived limits that small faults exceed") {
    for (const Recipe& recipe : recipes) {
        for (const DataType type : {Float32, Float16, Bfloat16}) {
            Chain steps(type, type);
            Chain fused(Float32, type);
            recipe.build(steps);
            recipe.build(fused);
            const Values stepwise = steps.run();
            const Verdict verdict = steps.judge(stepwise);
            INFO(std::string(recipe.name), " in ", toString(type), ": ", toString(verdict));
            CHECK(verdict.passed());
            CHECK(!verdict.estimated);
            CHECK(steps.judge(fused.run()).passed());
            const double fault = type == Float32 ? 1e-4 : recipe.fault * formatOf(type).epsilon;
            const Values wrong = tabulate(std::ssize(stepwise), [&](Index i) { return stepwise[i] * (1 + fault); });
            CHECK(steps.judge(wrong).status() == Status::Fail);
        }
    }
}

TEST_CASE("an intermediate that overflows is named, and what it spoils is inconclusive") {
    Chain steps(Float16, Float16);
    Chain fused(Float32, Float16);
    normalize(steps, 300);
    normalize(fused, 300);
    const Verdict verdict = steps.judge(steps.run());
    CHECK(verdict.status() == Status::Inconclusive);
    CHECK(verdict.overflowingNode == "ELEMENT_WISE_MULTIPLY0");
    CHECK(steps.judge(fused.run()).passed());
}

} // namespace dmlref::test
