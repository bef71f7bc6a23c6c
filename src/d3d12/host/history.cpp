#include "d3d12/host/history.h"

#include "d3d12/shared/recording.h"

namespace dmlref::d3d12::host {

std::string Access::describe() const {
    return d3d12::describe(range, work ? work->describe() : method);
}

std::string Access::describe(Interval part) const {
    const interop::Buffer& buffer = *range.buffer;
    return fmt::format("bytes {} to {} of {}", part.begin - buffer.heapOffset, part.end - 1 - buffer.heapOffset,
                       buffer.identity->describe());
}

void History::assign(Interval interval, Cell cell) {
    if (interval.size() != 0) {
        const auto last = split(interval.end);
        const auto first = split(interval.begin);
        first->second = std::move(cell);
        cells_.erase(std::next(first), last);
    }
}

History::Cells::iterator History::split(uint64_t at) {
    const auto next = cells_.lower_bound(at);
    if (next != cells_.end() && next->first == at) {
        return next;
    }
    return cells_.emplace_hint(next, at, next == cells_.begin() ? Cell() : std::prev(next)->second);
}

} // namespace dmlref::d3d12::host
