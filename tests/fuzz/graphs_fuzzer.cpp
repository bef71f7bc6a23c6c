// CompileGraph, then a dispatch, on the operators of several cases, joined by any edges.
#include "backends/session.h"
#include "invariant.h"
#include "mutations.h"
#include "rig.h"

#include <algorithm>

namespace dmlref::fuzz {
namespace {

class GraphMaker {
public:
    explicit GraphMaker(FuzzedDataProvider& bytes) : bytes_(bytes) {}

    format::Case make() {
        for (int count = 2 + draw(4); count > 0; --count) {
            addNode(pickSeed(bytes_));
        }
        // Backwards too, which may close a cycle.
        if (GraphNode& node = pick(graph_.nodes, bytes_); !node.inputs.empty() && draw(16) == 1) {
            std::optional<GraphSource>& source = pick(node.inputs, bytes_);
            // A graph's input keeps its first consumer, for which its values were made.
            source = source && source->isGraphInput() ? source : pick(computed_, bytes_);
        }
        for (const GraphSource source : {computed_.back(), pick(computed_, bytes_)}) {
            graph_.outputs.push_back({fmt::format("y{}", graph_.outputs.size()), source});
        }
        padToLargestUse();
        return {.name = "graph", .graph = std::move(graph_), .inputs = std::move(inputs_)};
    }

private:
    int draw(int choices) { return bytes_.ConsumeIntegral<std::uint8_t>() % choices; }

    void addNode(const format::Case& seed) {
        GraphNode node{.desc = seed.desc};
        // Most fusions need neighbours that agree on their tensor.
        const bool follows = !computed_.empty() && !node.desc->schema->sameSizes.empty() && draw(2) == 0;
        for (TensorDesc* tensor : follows ? tensorsOf(*node.desc) : std::vector<TensorDesc*>()) {
            *tensor = *graph_.tensorAt(computed_.back());
        }
        for (const Slot& slot : node.slots(FieldKind::Input)) {
            std::optional<GraphSource>& source = node.inputs.emplace_back();
            if (slot.tensor != nullptr) {
                const bool isFirst = node.inputs.size() == 1;
                source = follows && isFirst ? computed_.back() : sourceFor(slot, seed.inputs.at(slot.name));
            }
        }
        const std::vector<Slot> outputs = append(std::move(node)).slots(FieldKind::Output);
        for (Index slot = 0; slot < std::ssize(outputs); ++slot) {
            if (outputs[slot].tensor != nullptr) {
                computed_.push_back({std::ssize(graph_.nodes) - 1, slot});
            }
        }
    }

    GraphSource sourceFor(const Slot& slot, const format::Buffer& known) {
        const int choice = draw(8);
        const format::Buffer values = valuesFor(*slot.tensor, &known);
        if (choice < 3 && !computed_.empty()) {
            return pick(computed_, bytes_);
        }
        if (choice == 3) {
            append({.constant = {values.type, values.count, values.bytes}});
            return {std::ssize(graph_.nodes) - 1, 0};
        }
        if (choice == 4 && !graph_.inputs.empty()) {
            return {GraphSource::graphInput, draw(static_cast<int>(graph_.inputs.size()))};
        }
        const_cast<TensorDesc*>(slot.tensor)->flags = choice == 5 ? TensorDesc::ownedByDmlFlag : 0;
        inputs_[graph_.inputs.emplace_back(fmt::format("x{}", graph_.inputs.size()))] = values;
        return {GraphSource::graphInput, std::ssize(graph_.inputs) - 1};
    }

    const GraphNode& append(GraphNode node) {
        node.name = fmt::format("n{}", graph_.nodes.size());
        return graph_.nodes.emplace_back(std::move(node));
    }

    /// The ends of an edge need agree only on their size in bytes.
    void padToLargestUse() {
        std::map<GraphSource, std::vector<const TensorDesc*>> uses;
        for (const GraphSource source : computed_) {
            uses[source] = {graph_.tensorAt(source)};
        }
        for (const GraphNode& node : graph_.nodes) {
            const std::vector<Slot> slots = node.slots(FieldKind::Input);
            for (std::size_t slot = 0; slot < slots.size(); ++slot) {
                if (slots[slot].tensor != nullptr) {
                    uses[*node.inputs[slot]].push_back(slots[slot].tensor);
                }
            }
        }
        for (const auto& [source, tensors] : uses) {
            const std::uint64_t largest = (*std::ranges::max_element(tensors, {}, &TensorDesc::totalBytes))->totalBytes;
            for (const TensorDesc* tensor : tensors) {
                const_cast<TensorDesc*>(tensor)->totalBytes = largest;
            }
        }
    }

    FuzzedDataProvider& bytes_;
    Graph graph_;
    format::Buffers inputs_;
    /// Every output of an operator.
    std::vector<GraphSource> computed_;
};

} // namespace
} // namespace dmlref::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace dmlref;
    FuzzedDataProvider bytes(data, size);
    test::Session& session = fuzz::pickSession(bytes);
    format::Case mutant = fuzz::GraphMaker(bytes).make();
    test::Compiled compiled;
    try {
        compiled = conformance::compile(session.dml.Get(), *mutant.graph, DML_EXECUTION_FLAG_NONE);
    } catch (const com::Error& refusal) {
        fuzz::invariant(refusal.code() == E_INVALIDARG && !test::takeMessages().empty(),
                        "a refusal is E_INVALIDARG and says why");
        return 0;
    }
    if (fuzz::isQuick(mutant)) {
        fuzz::dispatch(session, compiled, mutant, bytes);
    }
    return 0;
}
