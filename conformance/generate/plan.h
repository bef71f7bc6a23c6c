// A plan decides the sizes and fields that a recipe would otherwise draw. The recipe asks for each by name, so running
// it once also tells which dimensions and choices an operator has.
#pragma once

#include "core/data_type.h"

#include <map>
#include <vector>

namespace dmlref::generate {

struct Dimension {
    enum class Kind {
        /// Kernels loop over it, or merge it with a neighbour.
        Outer,
        /// Kernels cut it into tiles.
        Tiled,
        /// Its elements go into one result, so kernels split it and join the parts.
        Joined,
    };

    Kind kind;
    std::string name;
    /// Below this, a fault along another dimension could go unseen.
    Index least;
    /// Past this, a case would cost too much, or its type could not hold its coordinates.
    Index most;
};

inline Dimension outer(std::string name, Index least = 1, Index most = INT64_MAX) {
    return {Dimension::Kind::Outer, std::move(name), least, most};
}
inline Dimension tiled(std::string name, Index least = 1, Index most = INT64_MAX) {
    return {Dimension::Kind::Tiled, std::move(name), least, most};
}
inline Dimension joined(std::string name, Index least = 2, Index most = INT64_MAX) {
    return {Dimension::Kind::Joined, std::move(name), least, most};
}

struct Choice {
    std::string name;
    /// The first is what a backend supports first.
    std::vector<std::string> values;
    /// Backends have a kernel for each value of a form, so each gets every size. Other values get only a few.
    bool isForm = false;
};

class Plan {
public:
    /// Of every tensor that can have it.
    DataType type = DataType::Float32;
    /// By name. A dimension that is not here has its least size, and a choice its first value.
    std::map<std::string, Index> sizes;
    std::map<std::string, std::string> choices;

    Index size(const Dimension& dimension);
    /// The last `count` of the dimensions.
    Dims last(Index count, const std::vector<Dimension>& dimensions);
    /// The position of the value.
    Index choose(const Choice& choice);
    /// The choice called "form".
    std::string form(const std::vector<std::string>& values);
    /// A choice of numbers. A plan may also name one that is not among them.
    Index number(const std::string& name, const std::vector<Index>& values);

    /// What the recipe has asked for, in its order.
    const std::vector<Dimension>& askedDimensions() const { return askedDimensions_; }
    const std::vector<Choice>& askedChoices() const { return askedChoices_; }

private:
    std::string valueOf(const Choice& choice);

    std::vector<Dimension> askedDimensions_;
    std::vector<Choice> askedChoices_;
};

} // namespace dmlref::generate
