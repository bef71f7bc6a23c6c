#include "generate/plan.h"

#include <algorithm>

namespace dmlref::generate {

Index Plan::size(const Dimension& dimension) {
    askedDimensions_.push_back(dimension);
    const auto given = sizes.find(dimension.name);
    return given == sizes.end() ? dimension.least : given->second;
}

Dims Plan::last(Index count, const std::vector<Dimension>& dimensions) {
    Dims result = Dims::filled(std::max<Index>(0, count - std::ssize(dimensions)), 1);
    for (const Dimension& dimension : std::span(dimensions).last(count - result.size())) {
        result.append(size(dimension));
    }
    return result;
}

std::string Plan::valueOf(const Choice& choice) {
    askedChoices_.push_back(choice);
    const auto given = choices.find(choice.name);
    return given == choices.end() ? choice.values[0] : given->second;
}

Index Plan::choose(const Choice& choice) {
    const std::string value = valueOf(choice);
    const auto found = std::find(choice.values.begin(), choice.values.end(), value);
    if (found == choice.values.end()) {
        throw std::logic_error(fmt::format("the choice {} has no value {}", choice.name, value));
    }
    return found - choice.values.begin();
}

std::string Plan::form(const std::vector<std::string>& values) {
    return values[choose({"form", values, true})];
}

Index Plan::number(const std::string& name, const std::vector<Index>& values) {
    Choice choice = {name};
    for (const Index value : values) {
        choice.values.push_back(std::to_string(value));
    }
    return std::stoll(valueOf(choice));
}

} // namespace dmlref::generate
