#include "generate/smaller_descs.h"

#include "generate/slots.h"

#include <algorithm>
#include <set>

namespace dmlref::generate {
namespace {

/// Up to this many related sizes, every subset of them is tried.
constexpr std::size_t mostCombinedPlaces = 8;

/// A size in a desc: a tensor's, or one in a field such as K or InputWindowSizes.
struct Place {
    Index* value;
    Index axis;
};

bool slidesWindows(const OperatorDesc& desc) {
    return desc.schema->indexOf("WindowSize") >= 0 || desc.schema->indexOf("GroupCount") >= 0;
}

/// The spatial sizes of convolution and pooling are left out. Any are valid, so they have a step of their own.
std::vector<Place> placesOf(OperatorDesc& desc) {
    static const std::set<std::string_view> sizeFields = {"Sizes",     "InputWindowSizes", "Repeats",
                                                          "K",         "GroupCount",       "PooledSize",
                                                          "HeadCount", "QueryHeadCount",   "KeyValueHeadCount"};
    std::vector<Place> places;
    const auto add = [&](std::vector<Index>& values, Index count) {
        for (Index axis = 0; axis < std::min(count, std::ssize(values)); ++axis) {
            if (values[axis] > 1) {
                places.push_back({&values[axis], axis});
            }
        }
    };
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        for (TensorDesc& tensor : desc.fields[index].tensors) {
            add(tensor.sizes, slidesWindows(desc) ? 2 : Dims::capacity);
        }
        if (sizeFields.contains(desc.schema->fields[index].name)) {
            add(desc.fields[index].integers, Dims::capacity);
        }
    }
    return places;
}

/// What to take off a size: all but 1, then a half, a quarter, and so on.
std::vector<Index> cutsOf(Index size) {
    std::vector<Index> cuts;
    for (Index cut = size - 1; cut > 0; cut = cuts.size() == 1 ? std::min(size / 2, cut - 1) : cut / 2) {
        cuts.push_back(cut);
    }
    return cuts;
}

class Search {
public:
    Search(const OperatorDesc& desc, FunctionRef<bool(const OperatorDesc&)> accept)
        : desc_(desc), places_(placesOf(desc_)), accept_(accept) {}

    /// Related sizes are equal, multiples of each other (gates, heads, tiles), or on one axis (padding, joins).
    bool cutRelatedSizes() {
        std::set<std::pair<Index, Index>, std::greater<>> largestFirst;
        for (const Place& place : places_) {
            largestFirst.emplace(*place.value, place.axis);
        }
        for (const std::pair<Index, Index>& sizeAndAxis : largestFirst) {
            const Index size = sizeAndAxis.first;
            const Index axis = sizeAndAxis.second;
            for (const Index cut : cutsOf(size)) {
                const auto scaled = [&](Index value) { return value / size * (size - cut); };
                const auto shortened = [&](Index value) { return value - cut; };
                if (change([&](Place place) { return *place.value == size; }, shortened) ||
                    change([&](Place place) { return *place.value % size == 0; }, scaled) ||
                    change([&](Place place) { return place.axis == axis && *place.value >= size; }, shortened)) {
                    return true;
                }
            }
        }
        return false;
    }

    /// Takes whole windows off the end of an axis, and as many strides off the image.
    bool cutWindows() {
        const bool isBackward = desc_.type() == OperatorType::Convolution &&
                                desc_["Direction"].integers[0] == static_cast<Index>(ConvolutionDirection::Backward);
        const std::vector<Index>& strides = desc_["Strides"].integers;
        for (std::size_t axis = 2; axis < strides.size() + 2; ++axis) {
            // Each size, with how much of it goes with one window.
            std::vector<std::pair<Index*, Index>> sizes;
            for (const Slot& slot : presentSlots(desc_)) {
                const bool isImage = slot.name == "InputTensor" || slot.name == "OutputGradientTensor";
                if (isImage || slot.name == "InputGradientTensor" || slot.name == "OutputTensor" ||
                    slot.name == "OutputIndicesTensor") {
                    sizes.emplace_back(&tensorOf(desc_, slot).sizes[axis],
                                       isImage != isBackward ? strides[axis - 2] : 1);
                }
            }
            Index windows = INT64_MAX;
            for (const auto& [size, step] : sizes) {
                windows = std::min(windows, ceilDivide(*size, step));
            }
            for (const Index cut : cutsOf(windows)) {
                Changes changes;
                for (const auto& [size, step] : sizes) {
                    changes.emplace_back(size, *size - cut * step);
                }
                if (offer(changes)) {
                    return true;
                }
            }
        }
        return false;
    }

private:
    using Changes = std::vector<std::pair<Index*, Index>>;

    /// Offers the change of all places that are related, then of each subset.
    bool change(FunctionRef<bool(Place)> isRelated, FunctionRef<Index(Index)> newValue) {
        Changes all;
        for (const Place& place : places_) {
            if (isRelated(place)) {
                all.emplace_back(place.value, newValue(*place.value));
            }
        }
        if (all.size() > mostCombinedPlaces) {
            return offer(all);
        }
        for (unsigned subset = (1U << all.size()) - 1; subset > 0; --subset) {
            Changes some;
            for (unsigned rest = subset; rest != 0; rest &= rest - 1) {
                some.push_back(all[std::countr_zero(rest)]);
            }
            if (offer(some)) {
                return true;
            }
        }
        return false;
    }

    bool offer(Changes changes) {
        if (!offered_.insert(changes).second) {
            return false;
        }
        const auto exchange = [&] {
            for (auto& [place, value] : changes) {
                std::swap(*place, value);
            }
        };
        exchange();
        const bool isAccepted = accept_(desc_);
        exchange();
        return isAccepted;
    }

    OperatorDesc desc_;
    std::vector<Place> places_;
    FunctionRef<bool(const OperatorDesc&)> accept_;
    std::set<Changes> offered_;
};

} // namespace

bool offerSmallerDescs(const OperatorDesc& desc, FunctionRef<bool(const OperatorDesc&)> accept) {
    Search search(desc, accept);
    return (slidesWindows(desc) && search.cutWindows()) || search.cutRelatedSizes();
}

} // namespace dmlref::generate
