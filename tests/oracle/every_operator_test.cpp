// On generated cases of every operator: what is right passes, and what is just past a limit does not.
#include "checks.h"
#include "generate/suite.h"
#include "ops/graph_values.h"
#include "ops/open_points.h"
#include "oracle/graph_limits.h"

#include <doctest/doctest.h>

#include <random>

namespace dmlref::test {
namespace {

/// ORACLE_SEED and ORACLE_CASES give a longer run on other cases.
Index setting(const char* variable, Index usual) {
    const std::string text = environmentVariable(variable);
    return text.empty() ? usual : std::stoll(text);
}

format::Case retyped(format::Case testCase, DataType type) {
    testCase.name += " in " + toString(type);
    for (FieldValue& field : testCase.desc->fields) {
        for (TensorDesc& tensor : field.tensors) {
            tensor = tensor.type == DataType::Float16 ? TensorDesc::of(type, tensor.sizes, tensor.strides) : tensor;
        }
    }
    for (auto& entry : testCase.inputs) {
        entry.second = entry.second.type == DataType::Float16 ? bufferOf(type, valuesOf(entry.second)) : entry.second;
    }
    return testCase;
}

std::vector<format::Case> casesOf(const OperatorSchema& schema, Index count = 24) {
    generate::Coverage coverage;
    const generate::Options options{.seed = static_cast<std::uint64_t>(setting("ORACLE_SEED", 1)),
                                    .count = setting("ORACLE_CASES", count),
                                    .reachesGoals = false};
    std::vector<format::Case> cases = generate::generateCases(schema, options, coverage);
    // Some again in bfloat16, and in float8.
    for (const DataType narrow : {DataType::Bfloat16, DataType::Float8E4m3fn, DataType::Float8E5m2}) {
        const auto found = std::find_if(cases.begin(), cases.end(), [](const format::Case& testCase) {
            const std::vector<Slot> slots = testCase.inputSlots();
            return testCase.desc->schema->scalarTypeField() < 0 && testCase.inPlace.empty() &&
                   std::any_of(slots.begin(), slots.end(),
                               [](const Slot& slot) { return slot.tensor && slot.tensor->type == DataType::Float16; });
        });
        if (found != cases.end()) {
            cases.push_back(retyped(*found, narrow));
        }
    }
    return cases;
}

constexpr const char* profiles[] = {"default", "tf32", "half"};

bool hasSubnormals(const format::Case& testCase) {
    return std::any_of(testCase.inputs.begin(), testCase.inputs.end(), [](const auto& entry) {
        const Values values = valuesOf(entry.second);
        return std::any_of(values.begin(), values.end(),
                           [](double x) { return x != 0 && std::abs(x) < float32.smallestNormal; });
    });
}

/// The case as a graph whose float inputs are first multiplied by a number next to 1, so that they come with errors.
format::Case withUncertainInputs(format::Case testCase) {
    Graph graph = Graph::of(*testCase.desc, "operator");
    const std::vector<Slot> slots = testCase.inputSlots();
    std::erase_if(graph.outputs,
                  [&](const GraphOutput& output) { return !output.source || !graph.tensorAt(*output.source); });
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        const TensorDesc* input = slots[slot].tensor;
        if (input != nullptr && isFloat(input->type) && input->type != DataType::Float64) {
            OperatorDesc scaling(OperatorType::ElementWiseIdentity);
            scaling["InputTensor"].tensors =
                scaling["OutputTensor"].tensors = {TensorDesc::of(input->type, {input->bufferElements()})};
            scaling["ScaleBias"].numbers = {0.999F, 0};
            const GraphSource source{std::ssize(graph.nodes), 0};
            graph.nodes.push_back({slots[slot].name, scaling, {std::exchange(graph.nodes[0].inputs[slot], source)}});
        }
    }
    testCase.desc.reset();
    testCase.graph = graph;
    return testCase;
}

} // namespace

TEST_CASE("the float32 kernels never fail, under any profile") {
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& testCase : casesOf(schema)) {
            const format::Buffers outputs = outputsOf(testCase, Precision::Fast);
            for (const std::string profile : profiles) {
                const Verdict verdict = verdictOn(testCase, outputs, Profile::parse(profile));
                CHECK_MESSAGE(verdict.status() != Status::Fail, testCase.name, ": ", toString(verdict));
            }
        }
    }
}

TEST_CASE("each kernel gives the values of its definition, and moments alone never allow more than a full study") {
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& testCase : casesOf(schema, 12)) {
            const Graph graph = Graph::of(*testCase.desc);
            const std::vector<oracle::Bytes> inputs = inputsOf(testCase);
            const oracle::Problem problem{graph, inputs, std::vector<oracle::Bytes>(graph.outputs.size())};
            oracle::GraphLimits limits(problem, {});
            for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
                if (ops::Limits* output = limits.output(index)) {
                    output->wantAll();
                    limits.bound(model::Depth::Moments);
                    const Values least = tabulate(output->count(), [&](Index i) { return output->errorAt(i).limit(); });
                    limits.bound(model::Depth::Orders);
                    Index larger = 0;
                    for (Index i = 0; i < output->count(); ++i) {
                        larger += least[i] > static_cast<float>(output->errorAt(i).limit() * (1 + 1e-5)) ? 1 : 0;
                    }
                    CHECK_MESSAGE(larger == 0, testCase.name);
                    CHECK_MESSAGE(output->disagreements() == 0, testCase.name);
                }
            }
        }
    }
}

TEST_CASE("an element just past its limit fails, and zeros and NaN never pass for ordinary values") {
    std::mt19937 bits(1);
    for (const OperatorSchema& schema : allOperators()) {
        std::set<Index> fields;
        std::set<Index> tested;
        for (const format::Case& testCase : casesOf(schema, 10)) {
            const format::Buffers right = outputsOf(testCase);
            for (const std::string name : profiles) {
                const Profile profile = Profile::parse(name);
                const std::vector<oracle::ElementLimits> all =
                    oracle::limitsOf(*testCase.desc, inputsOf(testCase), profile);
                auto next = all.begin();
                for (const Slot& slot : testCase.outputSlots()) {
                    if (slot.tensor == nullptr) {
                        continue;
                    }
                    const Values& exact = next->exact;
                    const Values& limit = next++->limit;
                    const DataType type = slot.tensor->type;
                    const auto statusWith = [&](Index first, Index count, double value) {
                        format::Buffers wrong = right;
                        const Tensor view = slot.tensor->view(wrong.at(slot.name).bytes.data());
                        for (Index i = first; i < first + count; ++i) {
                            view.set(coordinatesOf(i, view.sizes), value);
                        }
                        return verdictOn(testCase, wrong, profile).status();
                    };
                    INFO(testCase.name, " ", slot.name, " under ", name);
                    fields.insert(slot.field);
                    // Subnormal inputs may be read as 0, which gives a second set of limits; a cache starts elsewhere.
                    if (hasSubnormals(testCase) || testCase.inputs.contains("OutputPresentKeyTensor")) {
                        continue;
                    }
                    const auto i = static_cast<Index>(bits() % exact.size());
                    const double step = isFloat(type) ? formatOf(type).ulp(std::abs(exact[i]) + 2 * limit[i]) : 1;
                    const double past = exact[i] + (exact[i] > 0 ? -1 : 1) * (limit[i] * 1.001 + step);
                    if (std::abs(past) < 0x1p52 && std::abs(narrowedTo<double>(type, past) - exact[i]) > limit[i] &&
                        std::isfinite(narrowedTo<double>(type, past))) {
                        CHECK(statusWith(i, 1, past) == Status::Fail);
                        tested.insert(slot.field);
                    }
                    const Index ordinary = std::count_if(exact.begin(), exact.end(), [](double x) {
                        return std::abs(x) >= 1.0 / 64 && std::abs(x) < 256;
                    });
                    if (4 * ordinary >= 3 * std::ssize(exact) && isFloat(type)) {
                        CHECK(statusWith(0, std::ssize(exact), 0) != Status::Pass);
                        CHECK(statusWith(0, std::ssize(exact), NAN) != Status::Pass);
                    }
                }
            }
        }
        CHECK_MESSAGE(tested == fields, std::string(schema.name));
    }
}

TEST_CASE("errors are carried through every operator: a graph that rounds each step never fails") {
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& single : casesOf(schema, 6)) {
            const format::Case testCase = withUncertainInputs(single);
            const std::vector<oracle::Bytes> inputs = inputsOf(single);
            ops::GraphValues values;
            Executor({.threads = 1, .precision = Precision::Fast}).run([&] {
                values = ops::computeValues(*testCase.graph, inputs);
            });
            std::vector<oracle::OutputBuffer> outputs;
            for (const GraphOutput& output : testCase.graph->outputs) {
                outputs.push_back({values.at(*output.source)});
            }
            const Verdict verdict = oracle::judgeGraph(*testCase.graph, inputs, outputs);
            CHECK_MESSAGE(verdict.status() != Status::Fail, single.name, ": ", toString(verdict));
        }
    }
}

TEST_CASE("every operator's bound has a description") {
    for (const OperatorSchema& schema : allOperators()) {
        CHECK(oracle::describeBound(schema.type).ends_with("."));
    }
    CHECK(oracle::describeBound(OperatorType::Gather) == "Exact.");
}

TEST_CASE("every reading is in the operator table") {
    for (const ops::Reading& reading : ops::allReadings()) {
        CHECK_MESSAGE(reading.text() != nullptr, std::string(reading.id));
    }
}

} // namespace dmlref::test
