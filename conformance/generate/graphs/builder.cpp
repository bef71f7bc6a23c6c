#include "generate/graphs/builder.h"

#include "format/desc_json.h"
#include "format/json_text.h"

#include <cmath>

namespace dmlref::generate {
namespace {

Edge withStrides(Edge edge) {
    const Dims strides = edge.tensor.view().strides;
    edge.tensor.strides.assign(strides.begin(), strides.end());
    return edge;
}

std::vector<Index> withLast(std::vector<Index> sizes, Index last) {
    sizes.back() = last;
    return sizes;
}

} // namespace

Edge Edge::reshaped(std::vector<Index> sizes) const {
    Edge view = *this;
    view.tensor.sizes = std::move(sizes);
    return view;
}

Edge Edge::transposed(Index axis, Index otherAxis) const {
    Edge view = withStrides(*this);
    std::swap(view.tensor.sizes[axis], view.tensor.sizes[otherAxis]);
    std::swap(view.tensor.strides[axis], view.tensor.strides[otherAxis]);
    return view;
}

Edge Edge::broadcastTo(const std::vector<Index>& sizes) const {
    if (sizes == tensor.sizes) {
        return *this;
    }
    Edge view = withStrides(*this);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        view.tensor.strides[axis] *= tensor.sizes[axis] == sizes[axis] ? 1 : 0;
    }
    view.tensor.sizes = sizes;
    return view;
}

GraphBuilder::GraphBuilder(const std::string& name, DataType type, std::uint64_t seed)
    : random(seed, name), type(type), case_{.name = name, .graph = Graph()} {}

format::Buffer GraphBuilder::draw(const TensorDesc& tensor, double low, double high) {
    format::Buffer buffer = format::Buffer::of(tensor);
    for (Index offset = 0; offset < buffer.count; ++offset) {
        buffer.set(offset, Scalar::of(tensor.type, random.uniform(low, high)));
    }
    return buffer;
}

Edge GraphBuilder::input(const std::string& name, const std::vector<Index>& sizes, double low, double high) {
    return input(name, TensorDesc::of(type, sizes), low, high);
}

Edge GraphBuilder::input(const std::string& name, const TensorDesc& tensor, double low, double high) {
    std::vector<std::string>& inputs = case_.graph->inputs;
    case_.inputs[inputs.emplace_back(scope + name)] = draw(tensor, low, high);
    return {{GraphSource::graphInput, std::ssize(inputs) - 1}, tensor};
}

Edge GraphBuilder::constant(const std::string& name, const std::vector<Index>& sizes, double low, double high) {
    const TensorDesc tensor = TensorDesc::of(type, sizes);
    format::Buffer values = draw(tensor, low, high);
    case_.graph->nodes.push_back({.name = scope + name, .constant = {type, values.count, std::move(values.bytes)}});
    return {{std::ssize(case_.graph->nodes) - 1}, tensor};
}

Edge GraphBuilder::weights(const std::string& name, const std::vector<Index>& sizes, Index terms) {
    TensorDesc tensor = TensorDesc::of(type, sizes);
    tensor.flags = TensorDesc::ownedByDmlFlag;
    const double magnitude = std::sqrt(3 / static_cast<double>(terms));
    return input(name, tensor, -magnitude, magnitude);
}

std::vector<Edge> GraphBuilder::node(const std::string& name, OperatorType operatorType, const Inputs& tensors,
                                     const std::vector<std::pair<std::string, TensorDesc>>& outputs,
                                     const std::string& fields) {
    const OperatorSchema& schema = schemaOf(operatorType);
    std::map<std::string, std::vector<std::string>> descs;
    std::map<Index, std::vector<GraphSource>> sources;
    for (const auto& [field, edge] : tensors) {
        descs[field].push_back(format::tensorDescJson(edge.tensor));
        sources[schema.indexOf(field)].push_back(edge.source);
    }
    for (const auto& [field, tensor] : outputs) {
        descs[field].push_back(format::tensorDescJson(tensor));
    }
    std::string members = fields;
    for (const auto& [field, list] : descs) {
        members += fmt::format(R"({}"{}": {})", members.empty() ? "" : ", ", field,
                               schema.fields[schema.indexOf(field)].isArray() ? format::jsonList(list) : list[0]);
    }
    const format::Json json = format::Json::parse(fmt::format(R"(["{}", {{{}}}])", schema.name, members));

    std::vector<GraphNode>& nodes = case_.graph->nodes;
    GraphNode& added = nodes.emplace_back(GraphNode{scope + name, format::readOperatorDesc(json.at(0), json.at(1))});
    for (const Slot& slot : added.slots(FieldKind::Input)) {
        std::optional<GraphSource>& source = added.inputs.emplace_back();
        if (slot.tensor != nullptr) {
            source = sources.at(slot.field)[slot.tensor - added.desc->fields[slot.field].tensors.data()];
        }
    }
    std::vector<Edge> results;
    const std::vector<Slot> slots = added.slots(FieldKind::Output);
    for (Index slot = 0; slot < std::ssize(slots); ++slot) {
        if (slots[slot].tensor != nullptr) {
            results.push_back({{std::ssize(nodes) - 1, slot}, *slots[slot].tensor});
        }
    }
    return results;
}

Edge GraphBuilder::apply(const std::string& name, OperatorType operatorType, const Inputs& tensors,
                         const std::vector<Index>& sizes, const std::string& fields) {
    return node(name, operatorType, tensors, {{"OutputTensor", TensorDesc::of(type, sizes)}}, fields)[0];
}

Edge GraphBuilder::unary(const std::string& name, OperatorType operatorType, const Edge& x, const std::string& fields) {
    return apply(name, operatorType, {{"InputTensor", x}}, x.sizes(), fields);
}

Edge GraphBuilder::binary(const std::string& name, OperatorType operatorType, const Edge& a, const Edge& b) {
    return apply(name, operatorType, {{"ATensor", a}, {"BTensor", b.broadcastTo(a.sizes())}}, a.sizes());
}

Edge GraphBuilder::product(const std::string& name, const Edge& a, const Edge& b) {
    return apply(name, OperatorType::Gemm, {{"ATensor", a}, {"BTensor", b}}, withLast(a.sizes(), b.sizes().back()),
                 R"("TransA": "NONE", "TransB": "NONE", "Alpha": 1, "Beta": 0)");
}

Edge GraphBuilder::project(const std::string& name, const Edge& x, Index columns) {
    const Index terms = x.sizes().back();
    return product(name, x, weights(name + "-weights", {1, 1, terms, columns}, terms));
}

Edge GraphBuilder::reduce(const std::string& name, std::string_view function, const Edge& x) {
    return apply(name, OperatorType::Reduce, {{"InputTensor", x}}, withLast(x.sizes(), 1),
                 fmt::format(R"("Function": "{}", "Axes": [3])", function));
}

std::vector<Edge> GraphBuilder::halves(const std::string& name, const Edge& x) {
    const TensorDesc half = TensorDesc::of(type, withLast(x.sizes(), x.sizes().back() / 2));
    return node(name, OperatorType::Split, {{"InputTensor", x}}, {{"OutputTensors", half}, {"OutputTensors", half}},
                R"("Axis": 3)");
}

Edge GraphBuilder::join(const std::string& name, const Edge& a, const Edge& b) {
    return apply(name, OperatorType::Join, {{"InputTensors", a}, {"InputTensors", b}},
                 withLast(a.sizes(), a.sizes().back() + b.sizes().back()), R"("Axis": 3)");
}

void GraphBuilder::output(const std::string& name, const Edge& edge) {
    case_.graph->outputs.push_back({scope + name, edge.source});
}

void GraphBuilder::cache(const std::string& name, const Edge& edge) {
    output(name, edge);
    case_.inputs[scope + name] = draw(edge.tensor, -1, 1);
}

} // namespace dmlref::generate
