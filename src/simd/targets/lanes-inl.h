// Loops over vectors, with their partial last vector. Part of kernels.cpp.

template <typename T>
using Tag = hn::ScalableTag<T>;

template <typename T>
using Vector = hn::Vec<Tag<T>>;

template <typename T>
constexpr Index lanesOf = hn::MaxLanes(Tag<T>());

template <typename T>
HWY_INLINE Vector<T> splat(double value) {
    return hn::Set(Tag<T>(), static_cast<T>(value));
}

constexpr Index cacheLineBytes = 64;

/// Asks for the cache line that lies `bytes` past `base`, which need not be memory of ours.
HWY_INLINE void prefetch(const void* base, Index bytes) {
    prefetchLine<Need::Soon>(reinterpret_cast<std::uintptr_t>(base) + bytes);
}

/// Likewise, for a line that is not needed soon.
HWY_INLINE void prefetchFar(const void* base, Index bytes) {
    prefetchLine<Need::Later>(reinterpret_cast<std::uintptr_t>(base) + bytes);
}

/// Likewise, for a line that will be written, and that another core may hold.
HWY_INLINE void prefetchToWrite(const void* base, Index bytes) {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + bytes;
#if defined(__GNUC__) && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
    // The builtin would fetch it only for reading, as these targets do not name the instruction.
    asm volatile("prefetchw (%0)" : : "r"(address));
#else
    prefetchLine<Need::ToWrite>(address);
#endif
}

/// Touches only `count` elements; the other lanes are 0.
template <typename D, typename T>
HWY_INLINE hn::Vec<D> loadFirst(D d, const T* values, Index count) {
    // AVX2 has masked loads of the wider types, which compilers use freely.
    if constexpr (HWY_MEM_OPS_MIGHT_FAULT && !(HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4)) {
        T padded[hn::MaxLanes(D())] = {};
        for (Index i = 0; i < count && i < std::ssize(padded); ++i) {
            padded[i] = values[i];
        }
        return hn::LoadU(d, padded);
    } else {
        return hn::MaskedLoad(hn::FirstN(d, count), d, values);
    }
}

template <typename D, typename T>
HWY_INLINE void storeFirst(hn::Vec<D> vector, D d, T* values, Index count) {
    if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
        T padded[hn::MaxLanes(D())];
        hn::StoreU(vector, d, padded);
        for (Index i = 0; i < count && i < std::ssize(padded); ++i) {
            values[i] = padded[i];
        }
    } else {
        hn::BlendedStore(vector, hn::FirstN(d, count), d, values);
    }
}

/// Lets one loop serve a block and a single value: the value is laid out as one vector, and read at index 0 each time.
template <typename T>
class Stream {
public:
    HWY_INLINE Stream(BlockOrValue<T> operand)
        : values_(operand.values == nullptr ? repeated_ : operand.values),
          indexMask_(operand.values == nullptr ? 0 : -1) {
        hn::Store(hn::Set(Tag<T>(), operand.value), Tag<T>(), repeated_);
    }
    Stream(const Stream&) = delete;

    HWY_INLINE const T* at(Index index) const { return values_ + (index & indexMask_); }

private:
    HWY_ALIGN T repeated_[lanesOf<T>];
    const T* values_;
    Index indexMask_;
};

template <typename T>
HWY_INLINE const T* addressAt(const Stream<T>& stream, Index index) {
    return stream.at(index);
}

template <typename T>
HWY_INLINE const T* addressAt(const Block<T>& block, Index index) {
    return block.data() + index;
}

/// result[i] = function(operands[i]...)
template <auto function, typename T, typename... Operands>
HWY_INLINE void transform(Block<T> result, const Operands&... operands) {
    const Tag<T> d;
    Index i = 0;
    for (; i + lanesOf<T> <= result.size(); i += lanesOf<T>) {
        hn::StoreU(function(hn::LoadU(d, addressAt(operands, i))...), d, result.data() + i);
    }
    if (const Index rest = result.size() - i; rest > 0) {
        storeFirst(function(loadFirst(d, addressAt(operands, i), rest)...), d, result.data() + i, rest);
    }
}
