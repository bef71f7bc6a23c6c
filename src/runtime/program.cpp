#include "runtime/program.h"

#include "ops/attention/cache.h"
#include "runtime/buffer_layout.h"
#include "runtime/channels_last.h"
#include "runtime/footprint.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

namespace dmlref::runtime {
namespace {

constexpr const char* absentTensor = "that tensor of the desc is null";

constexpr std::size_t gemmSlotOfB = 1;

/// Starts from a value that a buffer is unlikely to hold by chance.
std::atomic<std::uint64_t> nextStamp = 0x646d6c7265660000;

void accommodate(Port& port, const TensorDesc& tensor) {
    port.bytes = std::max(port.bytes, tensor.totalBytes);
    port.alignment = std::max(port.alignment, tensor.alignment);
}

} // namespace

class Program::Planner {
public:
    Planner(const CheckedGraph& checked, Program& program)
        : graph_(program.graph_), operators_(checked.operators),
          quickOperators_(checked.isLoneOperator ? operators_ : withChannelsLast(graph_, operators_)),
          isLoneOperator_(checked.isLoneOperator), program_(program), values_(operators_.size()) {}

    void plan() {
        addPorts();
        countReaders();
        placeGraphInputs();
        placeGraphOutputs();
        for (const Index node : executionOrder(graph_)) {
            if (operators_[node] != nullptr) {
                addStep(node);
            } else {
                addConstant(node);
            }
        }
        program_.ports_[program_.temporaryPort()].bytes = temporary_.size();
        program_.ports_.back().bytes = program_.initializerPorts_.back().bytes = persistent_.size();
    }

private:
    /// One output of a node.
    struct Value {
        Place place;
        std::uint64_t bytes = 0;
        std::size_t readersLeft = 0;
        /// The step that writes it, if it has just one reader.
        std::optional<std::size_t> stepForOneReader;
    };

    void addPorts() {
        const ops::Operator* alone = isLoneOperator_ ? operators_[0].get() : nullptr;
        program_.summary_ = alone != nullptr ? alone->desc().schema->name
                                             : fmt::format("graph of {} node{}", graph_.nodes.size(),
                                                           graph_.nodes.size() == 1 ? "" : "s");
        const auto portOf = [&](Port::Role role, std::size_t index) {
            const bool isInput = role == Port::Role::Input;
            if (alone == nullptr) {
                return Port{fmt::format("{} {}", isInput ? "input" : "output", index), role};
            }
            const Slot& slot = (isInput ? alone->inputs() : alone->outputs())[index];
            return Port{.name = slot.name, .role = role, .whyUnbound = slot.tensor == nullptr ? absentTensor : nullptr};
        };
        std::vector<Port>& ports = program_.ports_;
        for (std::size_t input = 0; input < graph_.inputs.size(); ++input) {
            ports.push_back(portOf(Port::Role::Input, input));
        }
        program_.initializerPorts_ = ports;
        program_.initializerPorts_.push_back(
            {"the persistent resource", Port::Role::Output, 0, DML_PERSISTENT_BUFFER_ALIGNMENT});
        for (std::size_t output = 0; output < graph_.outputs.size(); ++output) {
            ports.push_back(portOf(Port::Role::Output, output));
        }
        ports.push_back({"the temporary resource", Port::Role::Temporary, 0, DML_TEMPORARY_BUFFER_ALIGNMENT});
        ports.push_back({"the persistent resource", Port::Role::Persistent, 0, DML_PERSISTENT_BUFFER_ALIGNMENT});
    }

    void countReaders() {
        for (std::size_t node = 0; node < values_.size(); ++node) {
            const SharedOperator& op = operators_[node];
            values_[node].resize(op == nullptr ? 1 : op->outputs().size());
        }
        for (const GraphNode& node : graph_.nodes) {
            for (const std::optional<GraphSource>& source : node.inputs) {
                if (source && !source->isGraphInput()) {
                    ++valueOf(*source).readersLeft;
                }
            }
        }
    }

    void placeGraphInputs() {
        for (std::size_t node = 0; node < operators_.size(); ++node) {
            for (std::size_t slot = 0; slot < graph_.nodes[node].inputs.size(); ++slot) {
                const std::optional<GraphSource>& source = graph_.nodes[node].inputs[slot];
                if (!source || !source->isGraphInput()) {
                    continue;
                }
                const TensorDesc& tensor = *operators_[node]->inputs()[slot].tensor;
                Port& atExecution = program_.ports_[source->index];
                Port& atInitialization = program_.initializerPorts_[source->index];
                Port& reader = tensor.ownedByDml() ? atInitialization : atExecution;
                reader.surelyRead =
                    std::max(reader.surelyRead, bytesSurelyRead(operators_[node]->desc(), slot, tensor));
                if (tensor.ownedByDml()) {
                    accommodate(atInitialization, tensor);
                    atExecution.whyUnbound = "it is OWNED_BY_DML, so it is bound only to the initializer";
                } else {
                    accommodate(atExecution, tensor);
                    atInitialization.whyUnbound = "it is not OWNED_BY_DML, so it is bound only at execution";
                }
            }
        }
        for (std::size_t input = 0; input < graph_.inputs.size(); ++input) {
            const std::uint64_t ownedBytes = program_.initializerPorts_[input].bytes;
            if (ownedBytes == 0) {
                program_.inputPlaces_.push_back({input});
                continue;
            }
            if (persistent_.size() == 0) {
                persistent_.allocate(sizeof(program_.stamp_));
            }
            program_.inputPlaces_.push_back({program_.persistentPort(), persistent_.allocate(ownedBytes)});
            program_.ownedCopies_.push_back({input, program_.inputPlaces_.back(), ownedBytes});
        }
    }

    void placeGraphOutputs() {
        for (std::size_t output = 0; output < graph_.outputs.size(); ++output) {
            const std::optional<GraphSource>& source = graph_.outputs[output].source;
            if (!source) {
                continue;
            }
            const std::size_t port = graph_.inputs.size() + output;
            const TensorDesc& tensor = *graph_.tensorAt(*source);
            accommodate(program_.ports_[port], tensor);
            if (Place& place = valueOf(*source).place; place.port == Place::noPort) {
                place.port = port;
            } else {
                program_.outputCopies_.push_back({place.port, {port}, tensor.totalBytes});
            }
        }
    }

    void addConstant(Index node) {
        std::vector<std::byte>& bytes = graph_.nodes[node].constant.bytes;
        bytes.resize(roundUp(std::ssize(bytes), 4));
        values_[node][0].place.constant = bytes.data();
    }

    void addStep(Index index) {
        const GraphNode& node = graph_.nodes[index];
        Step step{
            operators_[index], isLoneOperator_ ? "" : graph_.labelOf(index), {}, node.name, quickOperators_[index]};
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            step.places.push_back(placeInput(*step.op, slot, node.inputs[slot]));
        }
        for (Index slot = 0; slot < std::ssize(values_[index]); ++slot) {
            Value& value = values_[index][slot];
            const TensorDesc* tensor = step.op->outputs()[slot].tensor;
            if (tensor != nullptr && value.place.port == Place::noPort) {
                value.bytes = tensor->totalBytes;
                value.place = {program_.temporaryPort(), temporary_.allocate(value.bytes)};
                if (const std::optional<ops::CacheLoad> load = ops::findCacheLoad(graph_, {index, slot})) {
                    const Place earlierRows{graph_.inputs.size() + load->graphOutput};
                    program_.steps_.push_back({load->cast, "the cache of " + step.label, {earlierRows, value.place}});
                }
            }
            step.places.push_back(value.place);
            if (value.readersLeft == 1) {
                value.stepForOneReader = program_.steps_.size();
            }
        }
        if (const auto& b = node.inputs.size() > gemmSlotOfB ? node.inputs[gemmSlotOfB] : std::nullopt;
            b && !b->isGraphInput()) {
            fuseWeights(valueOf(*b), step);
        }
        program_.steps_.push_back(std::move(step));
        // Only now, so that no output of a step shares memory with one of its inputs.
        for (const std::optional<GraphSource>& source : node.inputs) {
            if (source && !source->isGraphInput()) {
                --valueOf(*source).readersLeft;
                releaseIfDead(valueOf(*source));
            }
        }
        for (const Value& value : values_[index]) {
            releaseIfDead(value);
        }
    }

    /// Where `weights` come from nothing but what the initializer sees.
    void fuseWeights(const Value& weights, Step& step) {
        if (!weights.stepForOneReader || weights.place.port != program_.temporaryPort()) {
            return;
        }
        Step& earlier = program_.steps_[*weights.stepForOneReader];
        const std::span<const Place> inputs(earlier.places.data(), earlier.op->inputs().size());
        const auto isOwned = [&](const Place& place) { return place.port == program_.persistentPort(); };
        const auto isFixed = [&](const Place& place) { return isOwned(place) || place.constant != nullptr; };
        if (std::any_of(inputs.begin(), inputs.end(), isOwned) && std::all_of(inputs.begin(), inputs.end(), isFixed)) {
            if (const auto both = ops::DequantizedGemm::of(*earlier.op, *step.op)) {
                step.fusion = std::make_shared<Fusion>(
                    Fusion{*both, *weights.stepForOneReader, persistent_.allocate(both->packedBytes())});
                earlier.isFusedAway = true;
            }
        }
    }

    Place placeInput(const ops::Operator& op, std::size_t slot, const std::optional<GraphSource>& source) {
        if (!source || !source->isGraphInput()) {
            return source ? valueOf(*source).place : Place{};
        }
        Place place = program_.inputPlaces_[source->index];
        if (const Index packedBytes = op.packedBytes(static_cast<Index>(slot)); packedBytes != 0) {
            place.packedOffset = persistent_.allocate(packedBytes);
        }
        return place;
    }

    void releaseIfDead(const Value& value) {
        if (value.readersLeft == 0 && value.place.port == program_.temporaryPort()) {
            temporary_.release(value.place.offset, value.bytes);
        }
    }

    Value& valueOf(GraphSource source) { return values_[source.node][source.index]; }

    Graph& graph_;
    const std::vector<SharedOperator>& operators_;
    std::vector<SharedOperator> quickOperators_;
    bool isLoneOperator_;
    Program& program_;
    /// By node and output.
    std::vector<std::vector<Value>> values_;
    BufferLayout temporary_;
    BufferLayout persistent_;
};

Program::Program(CheckedGraph checked) : stamp_(nextStamp++), graph_(std::move(checked.graph)) {
    Planner(checked, *this).plan();
}

bool Program::runsInPlace(std::size_t inputPort, std::size_t outputPort) const {
    const Step& step = steps_[0];
    if (steps_.size() != 1 || !step.op->desc().schema->inPlace) {
        return false;
    }
    const std::span<const Slot> inputs = step.op->inputs();
    const auto output = std::find_if(step.places.begin() + std::ssize(inputs), step.places.end(),
                                     [&](const Place& place) { return place.port == outputPort; });
    if (output == step.places.end()) {
        return false;
    }
    const TensorDesc& written = *step.op->outputs()[output - step.places.begin() - inputs.size()].tensor;
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
        if (step.places[slot].port == inputPort && !haveSameLayout(*inputs[slot].tensor, written)) {
            return false;
        }
    }
    return true;
}

bool Program::isBoundInPlaceByClients() const {
    const OperatorType type = steps_[0].op->desc().type();
    return !isLoneOperator() || type == OperatorType::ScatterElements || type == OperatorType::ScatterNd;
}

void Program::initialize(std::span<std::byte* const> inputs, std::byte* persistent) const {
    if (ownedCopies_.empty()) {
        return;
    }
    for (const Copy& copy : ownedCopies_) {
        std::memcpy(persistent + copy.to.offset, inputs[copy.fromPort], copy.bytes);
    }
    for (const Step& step : steps_) {
        for (Index slot = 0; slot < std::ssize(step.places); ++slot) {
            if (const Place& place = step.places[slot]; place.packedOffset != 0) {
                step.op->pack(slot, persistent + place.offset, persistent + place.packedOffset);
            }
        }
        if (step.fusion) {
            std::vector<Memory> weights;
            for (const Place& place : steps_[step.fusion->earlierStep].places) {
                weights.push_back({place.port == persistentPort() ? persistent + place.offset : place.constant});
            }
            step.fusion->both.pack(weights, persistent + step.fusion->packedOffset);
        }
    }
    std::memcpy(persistent, &stamp_, sizeof(stamp_));
}

const std::byte* Program::inputData(std::span<std::byte* const> bound, std::size_t input) const {
    return bound[inputPlaces_[input].port] + inputPlaces_[input].offset;
}

void Program::run(std::span<std::byte* const> bound, const Observer* observer) const {
    require(ownedCopies_.empty() || std::memcmp(bound.back(), &stamp_, sizeof(stamp_)) == 0, "the persistent resource",
            "not as the initializer left it", "bind the range that it wrote for this operator, and never write to it");
    std::array<Memory, 16> few;
    std::vector<Memory> many;
    for (const Step& step : steps_) {
        if (step.isFusedAway && observer == nullptr) {
            continue;
        }
        const std::size_t count = step.places.size();
        if (count > few.size()) {
            many.resize(count);
        }
        const std::span<Memory> slots(count > few.size() ? many.data() : few.data(), count);
        std::transform(step.places.begin(), step.places.end(), slots.begin(), [&](const Place& place) -> Memory {
            if (place.port == Place::noPort) {
                return {place.constant};
            }
            std::byte* base = bound[place.port];
            return {base + place.offset, place.packedOffset == 0 ? nullptr : base + place.packedOffset};
        });
        const std::span<const Memory> inputs = slots.first(step.op->inputs().size());
        const std::span<const Memory> outputs = slots.subspan(inputs.size());
        if (step.fusion && observer == nullptr) {
            slots[gemmSlotOfB].packed = bound[persistentPort()] + step.fusion->packedOffset;
            step.fusion->both.run(inputs, outputs);
            continue;
        }
        if (observer != nullptr) {
            (*observer)({*step.op, step.label, step.name, inputs, outputs}, [&] { step.op->run(inputs, outputs); });
        } else {
            step.quickOp->run(inputs, outputs);
        }
    }
    for (const Copy& copy : outputCopies_) {
        std::memcpy(bound[copy.to.port], bound[copy.fromPort], copy.bytes);
    }
}

} // namespace dmlref::runtime
