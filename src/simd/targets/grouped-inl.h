// The loops of simd/grouped.h. Part of kernels.cpp.

template <typename T>
struct GroupFormulas {
    using V = Vector<T>;

    static HWY_INLINE V rescale(V x, V shift, V scale, V bias) { return hn::MulAdd(hn::Sub(x, shift), scale, bias); }
    static HWY_INLINE V expOfExcess(V x, V shift) { return Functions<T>::exp(hn::Sub(x, shift)); }
    static HWY_INLINE V addSquare(V sum, V x, V shift) {
        const V difference = hn::Sub(x, shift);
        return hn::MulAdd(difference, difference, sum);
    }
};

template <typename T>
HWY_INLINE T valueOfGroup(BlockOrValue<T> operand, Index group) {
    return operand.values == nullptr ? operand.value : operand.values[group];
}

HWY_INLINE void fetchLine(Lookahead& ahead) {
    constexpr std::uintptr_t cacheLine = 64;
    if (ahead.next < ahead.end) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead.next), 0, 2);
        ahead.next += cacheLine;
    }
}

/// A vector of a line's operand: the same throughout, or its lanes from `index` on.
template <typename T>
HWY_INLINE Vector<T> lanesAt(Vector<T> same, Index, Index) {
    return same;
}
template <typename T>
HWY_INLINE Vector<T> lanesAt(const Stream<T>& stream, Index index, Index count) {
    return count == lanesOf<T> ? hn::LoadU(Tag<T>(), stream.at(index)) : loadFirst(Tag<T>(), stream.at(index), count);
}

template <auto function, typename T, typename... Operands>
HWY_INLINE void transformLine(Block<T> x, Lookahead& first, Lookahead& second, const Operands&... operands) {
    const Tag<T> d;
    Index i = 0;
    for (; i + lanesOf<T> <= x.size(); i += lanesOf<T>) {
        fetchLine(first);
        fetchLine(second);
        hn::StoreU(function(hn::LoadU(d, &x[i]), lanesAt<T>(operands, i, lanesOf<T>)...), d, &x[i]);
    }
    if (const Index rest = x.size() - i; rest > 0) {
        storeFirst(function(loadFirst(d, &x[i], rest), lanesAt<T>(operands, i, rest)...), d, &x[i], rest);
    }
}

/// x = function(x, its group's value of each operand)
template <auto function, typename T, typename... Operands>
void transformGroups(const Grouped<T>& grouped, Operands... operands) {
    const Grouped<T> x = grouped;
    Lookahead first = x.lookaheads[0];
    Lookahead second = x.lookaheads[1];
    for (Index line = 0; line < x.lineCount; ++line) {
        if (x.linesAreGroups) {
            transformLine<function>(x.line(line), first, second, hn::Set(Tag<T>(), valueOfGroup(operands, line))...);
        } else {
            transformLine<function>(x.line(line), first, second, Stream<T>(operands)...);
        }
    }
    x.lookaheads[0] = first;
    x.lookaheads[1] = second;
}

template <typename T>
void accumulateGroups(Reduction reduction, const Grouped<T>& x, Block<T> totals) {
    if (!x.linesAreGroups) {
        for (Index line = 0; line < x.lineCount; ++line) {
            combineBlocks<T>(joinOf(reduction), totals, x.line(line));
        }
        return;
    }
    constexpr Index linesAtOnce = 64;
    T results[linesAtOnce];
    for (Index first = 0; first < x.lineCount; first += linesAtOnce) {
        const Index count = std::min(linesAtOnce, x.lineCount - first);
        for (Index line = 0; line < count; ++line) {
            results[line] = reduceBlock(reduction, x.line(first + line));
        }
        combineBlocks<T>(joinOf(reduction), totals.part(first, count), Block<T>(results, count));
    }
}

template <typename T>
void accumulateGroupSquares(const Grouped<T>& x, BlockOrValue<T> shift, Block<T> totals) {
    constexpr auto addSquare = GroupFormulas<T>::addSquare;
    for (Index line = 0; line < x.lineCount; ++line) {
        if (x.linesAreGroups) {
            const Stream<T> ofLine(valueOfGroup(shift, line));
            totals[line] += fold<addSquare, Arithmetic<T>::add>(T{0}, x.lineLength, x.line(line), ofLine);
        } else {
            transform<addSquare>(totals, totals, x.line(line), Stream<T>(shift));
        }
    }
}

template <typename T>
constexpr GroupedKernels<T> groupedKernels = {transformGroups<GroupFormulas<T>::rescale>,
                                              transformGroups<GroupFormulas<T>::expOfExcess>, accumulateGroups<T>,
                                              accumulateGroupSquares<T>};
