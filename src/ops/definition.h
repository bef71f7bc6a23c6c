// An operator's definition is its formula over numbers that carry their error. So it says both what the operator
// computes and what a GPU may return. Each family has its definitions beside its kernels, which tests hold to them.
// An operator without one only moves elements or works on whole numbers: its kernel is its definition, and it is exact.
#pragma once

#include "ops/bounding.h"
#include "ops/descs.h"

#include <functional>

namespace dmlref::ops {

enum class Work {
    /// Copies elements, or works on their bits.
    Moves,
    /// Compares or chooses, so that nothing is rounded, but subnormal inputs may count as 0.
    Selects,
    Computes,
    /// Computes, with sums whose order is free.
    Sums,
};

struct Definition {
    Work work = Work::Moves;
    /// The bound in a sentence or two, for users.
    std::string accuracy = "Exact.";
    /// Sets the limits of the wanted elements.
    std::function<void(const Arguments&, const Bounding&)> bound;
    /// Whether it is a matrix product, or has one.
    bool multipliesMatrices = false;
    /// Whether `bound` serves Depth::Floors, for a desc without a fused activation.
    bool hasFloors = false;
    /// What scattersRoundings says where the desc adds no offset.
    bool scatters = false;
    /// Whether it works on the stored bits of floats.
    bool readsBits = false;
    /// Whether its limits are estimates.
    bool isEstimate = false;
};

class Definitions {
public:
    static const Definition& of(OperatorType type);

    /// definitions.add<Gemm>(Work::Sums, "A sum of products...", gemm);
    template <typename Desc>
    Definition& add(Work work, std::string accuracy,
                    std::type_identity_t<void (*)(const Desc&, const Bounding&)> bound) {
        return at(Desc::type) = {work, std::move(accuracy), [bound](const Arguments& arguments, const Bounding& on) {
                                     bound(Desc::from(arguments), on);
                                 }};
    }

    /// For operators whose kernel says all.
    void addSelections(std::initializer_list<OperatorType> types);

    Definition& at(OperatorType type) { return definitions_[static_cast<std::size_t>(type)]; }

private:
    Definitions();
    std::vector<Definition> definitions_;
};

/// That of the definition, unless the desc makes the operator do more or less.
Work workOf(const OperatorDesc& desc);

/// Whether the definition's `bound` may be called at Depth::Floors.
bool hasFloors(const OperatorDesc& desc);

/// Whether each result lies anywhere between the numbers of a narrow type, as a product does. A sum with an offset does
/// not, nor need whatever only converts or chooses its input.
bool scattersRoundings(const OperatorDesc& desc);

void defineAttention(Definitions& definitions);
void defineConversions(Definitions& definitions);
void defineFills(Definitions& definitions);
void defineFormulas(Definitions& definitions);
void defineLinear(Definitions& definitions);
void defineLocalResponse(Definitions& definitions);
void defineNormalizations(Definitions& definitions);
void defineOptimizer(Definitions& definitions);
void definePooling(Definitions& definitions);
void defineQuantized(Definitions& definitions);
void defineRecurrent(Definitions& definitions);
void defineReductions(Definitions& definitions);
void defineResampling(Definitions& definitions);
void defineRoi(Definitions& definitions);

} // namespace dmlref::ops
