#pragma once

#include "core/dims.h"

#include <map>
#include <set>

namespace dmlref::runtime {

/// Gives out offsets within one buffer. What is released is given out again, best fit first.
class BufferLayout {
public:
    /// Throws InvalidArgument when the buffer would outgrow an Index.
    Index allocate(std::uint64_t bytes);
    void release(Index offset, std::uint64_t bytes);

    /// The bytes that the buffer needs.
    Index size() const { return size_; }

private:
    void addGap(Index offset, Index bytes);
    void removeGap(std::map<Index, Index>::iterator gap);

    Index size_ = 0;
    /// No two gaps touch. As offset to length, and as {length, offset}.
    std::map<Index, Index> gaps_;
    std::set<std::pair<Index, Index>> gapsByLength_;
};

} // namespace dmlref::runtime
