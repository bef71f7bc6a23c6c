// The cases that find bugs which depend on size. docs/generated-suites.md lists them.
#pragma once

#include "generate/candidate.h"

namespace dmlref::generate {

/// Sizes at which kernels change course: a warp, a tile, a thread group, a group with 4 or 16 elements to a thread, and
/// the 65,535 groups that one axis of a dispatch can have.
inline constexpr Index tileEdges[] = {32, 128, 1024, 4096, 16384, 65536};

struct SizedCandidate {
    Candidate candidate;
    /// For the case's name, such as "long-one-row-k4097".
    std::string label;
    DataType type;
};

/// Plain cases, each dimension long in turn, pairs of dimensions, and the shapes of real models.
std::vector<SizedCandidate> sizedCandidates(const OperatorSchema& schema, std::uint64_t seed, const Scope& scope);

/// Those candidates with their data. Each is a goal of `coverage`, which is dropped if it makes a poor test.
std::vector<format::Case> generateSizedCases(const OperatorSchema& schema, std::uint64_t seed, const Scope& scope,
                                             Coverage& coverage);

} // namespace dmlref::generate
