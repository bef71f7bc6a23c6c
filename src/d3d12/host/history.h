// What the debug layer knows of each byte of a heap.
#pragma once

#include "interop/work.h"

#include <map>

namespace dmlref::d3d12::host {

/// Bytes of a heap, without `end`.
struct Interval {
    uint64_t begin = 0;
    uint64_t end = 0;

    uint64_t size() const { return end - begin; }
    auto operator<=>(const Interval&) const = default; // NOLINT(modernize-use-nullptr): on the generated code
};

inline Interval intervalOf(const interop::Range& range) {
    return {range.buffer->heapOffset + range.offset, range.buffer->heapOffset + range.offset + range.size};
}

/// One use of a range by a command.
struct Access {
    interop::Range range;
    /// The dispatchable; null for the command `method`.
    std::shared_ptr<com::Identity> work;
    const char* method = "";
    std::shared_ptr<com::Flight> flight;

    /// As in `input 0 of compiled operator "add"`.
    std::string describe() const;
    /// As in `bytes 0 to 15 of resource "x"`, for a part of the range.
    std::string describe(Interval part) const;
};

using SharedAccess = std::shared_ptr<const Access>;

/// Why bytes hold nothing that a program may use, if they do not.
enum class Contents : uint8_t { Defined, NeverWritten, Temporary, Aliased };

/// The state of bytes that have had the same uses.
struct Cell {
    Contents contents = Contents::Defined;
    SharedAccess write;
    /// Since that write: the last one of each queue.
    std::vector<SharedAccess> reads;
};

class History {
public:
    /// Calls `visit(part, cell)` for the parts of the interval, in order. It may change the cells.
    template <typename Visit>
    void forEach(Interval interval, const Visit& visit) {
        const auto last = split(interval.end);
        for (auto cell = split(interval.begin); cell != last; ++cell) {
            visit(Interval{cell->first, std::next(cell)->first}, cell->second);
        }
    }

    void assign(Interval interval, Cell cell);

private:
    /// By their first byte. Each reaches to the next.
    using Cells = std::map<uint64_t, Cell>;

    Cells::iterator split(uint64_t at);

    Cells cells_;
};

} // namespace dmlref::d3d12::host
