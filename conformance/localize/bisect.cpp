#include "localize/bisect.h"

#include <algorithm>

namespace dmlref::conformance {

Nodes bisect(Nodes failing, FunctionRef<bool(const Nodes&)> stillFails, Index mostTries) {
    for (Index length = (std::ssize(failing) + 1) / 2;; length = (length + 1) / 2) {
        const std::size_t before = failing.size();
        // From the end, so that of several faults the first remains.
        for (Index end = std::ssize(failing); end > 0 && mostTries > 0; end -= length) {
            Nodes rest = failing;
            rest.erase(rest.begin() + std::max<Index>(0, end - length), rest.begin() + end);
            if (!rest.empty() && mostTries-- > 0 && stillFails(rest)) {
                failing = std::move(rest);
            }
        }
        if (length <= 1 && failing.size() == before) {
            return failing;
        }
    }
}

} // namespace dmlref::conformance
