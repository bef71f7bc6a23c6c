#include "runtime/channels_last.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string_view>

namespace dmlref::runtime {
namespace {

/// Fewer do not fill a vector.
constexpr Index leastChannels = 8;

bool isConvolution(const OperatorDesc& desc) {
    return desc.type() == OperatorType::Convolution || desc.type() == OperatorType::ConvolutionInteger ||
           desc.type() == OperatorType::QuantizedLinearConvolution;
}

/// Narrow groups have positions in their lanes, unless they have one channel each.
bool hasNarrowGroups(const OperatorDesc& convolution) {
    const Index groups = convolution["GroupCount"].integers[0];
    const Index inputs = convolution["InputTensor"].tensors[0].sizes[1];
    const Index outputs = convolution["OutputTensor"].tensors[0].sizes[1];
    return groups > 1 && outputs < groups * 2 * leastChannels && (inputs != groups || outputs != groups);
}

/// Whether it is about as quick in either layout, if all its images have the same one.
bool followsLayout(const OperatorDesc& desc) {
    constexpr std::string_view families[] = {"activation", "elementwise", "pooling", "resampling"};
    constexpr OperatorType others[] = {OperatorType::BatchNormalization, OperatorType::Join,   OperatorType::Padding,
                                       OperatorType::Padding1,           OperatorType::Reduce, OperatorType::Split};
    return std::ranges::count(families, desc.schema->family) + std::ranges::count(others, desc.type()) != 0;
}

/// Whether its elements differ both by channel and by position, so that the two layouts differ.
bool isImage(const TensorDesc& tensor) {
    const Tensor view = tensor.view();
    const auto varies = [&](Index axis) { return view.size(axis) > 1 && view.stride(axis) != 0; };
    const Dims axes = Dims::iota(view.rank());
    return view.rank() >= 3 && varies(1) && std::any_of(axes.begin() + 2, axes.end(), varies);
}

std::vector<Index> channelsLastStrides(const std::vector<Index>& sizes) {
    std::vector<Index> strides(sizes.size(), 1);
    Index stride = sizes[1];
    for (std::size_t axis = sizes.size() - 1; axis >= 2; stride *= sizes[axis--]) {
        strides[axis] = stride;
    }
    strides[0] = stride;
    return strides;
}

/// Sets of images that should have the same layout.
class ImageSets {
public:
    /// The set of all that keep their layout.
    static constexpr std::size_t fixed = 0;

    explicit ImageSets(const Graph& graph) {
        for (Index node = 0; node < std::ssize(graph.nodes); ++node) {
            const std::vector<Slot> outputs = graph.nodes[node].slots(FieldKind::Output);
            for (Index slot = 0; slot < std::ssize(outputs); ++slot) {
                const TensorDesc* tensor = outputs[slot].tensor;
                if (tensor != nullptr && isImage(*tensor) && tensor->view().isPacked() &&
                    tensor->sizes[1] >= leastChannels && bitsOf(tensor->type) >= 8) {
                    members_.emplace(GraphSource{node, slot}, members_.size() + 1);
                }
            }
        }
        parents_.resize(members_.size() + 1);
        std::iota(parents_.begin(), parents_.end(), fixed);
    }

    std::size_t setOf(GraphSource source) {
        const auto member = members_.find(source);
        return member == members_.end() ? fixed : rootOf(member->second);
    }

    void join(std::size_t first, std::size_t second) {
        first = rootOf(first);
        second = rootOf(second);
        parents_[std::max(first, second)] = std::min(first, second);
    }

private:
    std::size_t rootOf(std::size_t set) {
        while (parents_[set] != set) {
            set = parents_[set] = parents_[parents_[set]];
        }
        return set;
    }

    std::map<GraphSource, std::size_t> members_;
    std::vector<std::size_t> parents_;
};

/// Calls `body(slot, source)` for each tensor that a node reads or writes.
template <typename Body>
void forEachTensor(const Graph& graph, Index node, const ops::Operator& op, const Body& body) {
    for (std::size_t slot = 0; slot < op.inputs().size(); ++slot) {
        if (const std::optional<GraphSource>& source = graph.nodes[node].inputs[slot]) {
            body(op.inputs()[slot], *source);
        }
    }
    for (Index slot = 0; slot < std::ssize(op.outputs()); ++slot) {
        if (op.outputs()[slot].tensor != nullptr) {
            body(op.outputs()[slot], GraphSource{node, slot});
        }
    }
}

bool isSeenAsWritten(const TensorDesc& seen, const TensorDesc* written) {
    return written != nullptr && seen.type == written->type && seen.sizes == written->sizes && seen.view().isPacked();
}

} // namespace

std::vector<SharedOperator> withChannelsLast(const Graph& graph, std::vector<SharedOperator> operators) {
    ImageSets sets(graph);
    for (const GraphOutput& output : graph.outputs) {
        if (output.source) {
            sets.join(sets.setOf(*output.source), ImageSets::fixed);
        }
    }
    std::vector<GraphSource> convolved;
    for (Index node = 0; node < std::ssize(operators); ++node) {
        if (operators[node] == nullptr) {
            continue;
        }
        const OperatorDesc& desc = operators[node]->desc();
        const bool takesAnyLayouts = isConvolution(desc) && !hasNarrowGroups(desc);
        std::optional<std::size_t> common = followsLayout(desc) ? std::nullopt : std::optional(ImageSets::fixed);
        forEachTensor(graph, node, *operators[node], [&](const Slot& slot, GraphSource source) {
            if (sets.setOf(source) != ImageSets::fixed && !isSeenAsWritten(*slot.tensor, graph.tensorAt(source))) {
                sets.join(sets.setOf(source), ImageSets::fixed);
            }
            if (takesAnyLayouts && (slot.name == "InputTensor" || slot.name == "OutputTensor")) {
                convolved.push_back(source);
            } else if (isImage(*slot.tensor)) {
                common = common.value_or(sets.setOf(source));
                sets.join(*common, sets.setOf(source));
            }
        });
    }

    std::set<std::size_t> chosen;
    for (const GraphSource source : convolved) {
        chosen.insert(sets.setOf(source));
    }
    chosen.erase(ImageSets::fixed);
    for (Index node = 0; node < std::ssize(operators); ++node) {
        if (operators[node] == nullptr) {
            continue;
        }
        const OperatorDesc& original = operators[node]->desc();
        std::optional<OperatorDesc> changed;
        forEachTensor(graph, node, *operators[node], [&](const Slot& slot, GraphSource source) {
            if (chosen.contains(sets.setOf(source))) {
                if (!changed) {
                    changed = original;
                }
                const std::ptrdiff_t element = slot.tensor - original.fields[slot.field].tensors.data();
                changed->fields[slot.field].tensors[element].strides = channelsLastStrides(slot.tensor->sizes);
            }
        });
        if (changed) {
            operators[node] = std::make_shared<ops::Operator>(std::move(*changed));
        }
    }
    return operators;
}

} // namespace dmlref::runtime
