#include "runtime/known_limits.h"

namespace dmlref::runtime {

std::string findLimitPassed(const OperatorDesc& desc) {
    constexpr Index mostChannels = 65535;
    if (desc.type() == OperatorType::Gemm) {
        const auto& sizes = desc["ATensor"].tensors[0].sizes;
        if (sizes.size() >= 3 && sizes[sizes.size() - 3] > mostChannels) {
            return fmt::format(
                "DML_OPERATOR_GEMM: ATensor has {} channels: DirectML is reported to refuse more than {} "
                "(microsoft/DirectML issue 650)",
                sizes[sizes.size() - 3], mostChannels);
        }
    }
    return "";
}

} // namespace dmlref::runtime
