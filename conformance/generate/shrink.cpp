#include "generate/shrink.h"

#include "generate/slots.h"
#include "generate/smaller_descs.h"
#include "ops/operator.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dmlref::generate {
namespace {

using format::Buffer;
using format::Case;

bool isValid(const OperatorDesc& desc) {
    try {
        const ops::Operator checked(desc);
        return true;
    } catch (const InvalidArgument&) {
        return false;
    }
}

const TensorDesc& tensorNamed(const std::vector<Slot>& slots, const std::string& name) {
    return *std::find_if(slots.begin(), slots.end(), [&](const Slot& slot) { return slot.name == name; })->tensor;
}

/// Gives a tensor of new sizes the old one's order of axes, its broadcasts, and a gap of 1 wherever it had one.
void refitStrides(TensorDesc& tensor, const TensorDesc& old) {
    std::vector<std::size_t> innermostFirst;
    for (std::size_t axis = 0; axis < old.strides.size(); ++axis) {
        if (old.strides[axis] != 0 && old.sizes[axis] > 1) {
            innermostFirst.push_back(axis);
        }
    }
    std::stable_sort(innermostFirst.begin(), innermostFirst.end(),
                     [&](std::size_t a, std::size_t b) { return old.strides[a] < old.strides[b]; });
    Index oldSpan = 1;
    Index span = 1;
    for (const std::size_t axis : innermostFirst) {
        tensor.strides[axis] = span + (old.strides[axis] > oldSpan ? 1 : 0);
        oldSpan = old.strides[axis] * old.sizes[axis];
        span = tensor.strides[axis] * tensor.sizes[axis];
    }
    tensor.totalBytes = tensor.minimumBytes() + (old.totalBytes - old.minimumBytes());
}

Buffer cropped(const Buffer& old, const TensorDesc& oldTensor, const TensorDesc& tensor, bool keepsLast) {
    Buffer buffer = Buffer::of(tensor);
    const Tensor to = tensor.view();
    Tensor from = oldTensor.view();
    for (Index axis = 0; axis < to.rank(); ++axis) {
        from = from.slice(axis, keepsLast ? from.size(axis) - to.size(axis) : 0, to.size(axis));
    }
    Dims coordinates = Dims::filled(to.rank(), 0);
    do {
        buffer.set(to.offsetOf(coordinates), old.at(from.offsetOf(coordinates)));
    } while (advance(coordinates, to.sizes));
    return buffer;
}

class Shrinker {
public:
    Shrinker(Case failing, FunctionRef<bool(const Case&)> stillFails, Index mostTries)
        : best_(std::move(failing)), stillFails_(stillFails), triesLeft_(mostTries) {}

    Case run() {
        dropBindings();
        dropFromDesc();
        while (triesLeft_ > 0 && offerSmallerDescs(OperatorDesc(*best_.desc), [&](const OperatorDesc& smaller) {
                   return attemptSizes(smaller);
               })) {
        }
        dropFromDesc();
        for (const auto& input : format::Buffers(best_.inputs)) {
            simplifyValues(input.first);
        }
        return best_;
    }

private:
    bool attempt(Case simpler) {
        if (triesLeft_-- <= 0 || !stillFails_(simpler)) {
            return false;
        }
        best_ = std::move(simpler);
        return true;
    }

    bool attemptDesc(const OperatorDesc& desc, bool keepsLast = false) {
        if (!isValid(desc)) {
            return false;
        }
        Case simpler = withDesc(best_, desc, keepsLast);
        const std::vector<Slot> slots = presentSlots(*simpler.desc);
        const bool canBind = std::all_of(simpler.inPlace.begin(), simpler.inPlace.end(), [&](const auto& pair) {
            return tensorNamed(slots, pair.first).view().strides == tensorNamed(slots, pair.second).view().strides;
        });
        return canBind && attempt(std::move(simpler));
    }

    bool attemptSizes(OperatorDesc smaller) {
        const std::vector<Slot> oldSlots = presentSlots(*best_.desc);
        for (const Slot& slot : presentSlots(smaller)) {
            refitStrides(tensorOf(smaller, slot), tensorNamed(oldSlots, slot.name));
        }
        return triesLeft_ > 0 && (attemptDesc(smaller) || attemptDesc(smaller, true));
    }

    void dropBindings() {
        const auto without = [&](auto Case::*member) {
            if (Case simpler = best_; std::exchange(simpler.*member, {}) != simpler.*member) {
                attempt(std::move(simpler));
            }
        };
        without(&Case::inPlace);
        without(&Case::bindingOffsets);
    }

    void dropFromDesc() {
        for (std::size_t index = 0; index < best_.desc->fields.size(); ++index) {
            const FieldValue& value = best_.desc->fields[index];
            const bool isPresent = !value.tensors.empty() || !value.activations.empty() || !value.numbers.empty();
            if (best_.desc->schema->fields[index].optional && isPresent) {
                OperatorDesc simpler = *best_.desc;
                simpler.fields[index] = {};
                attemptDesc(simpler);
            }
            for (std::size_t element = 0; element < best_.desc->fields[index].tensors.size(); ++element) {
                OperatorDesc simpler = *best_.desc;
                TensorDesc& tensor = simpler.fields[index].tensors[element];
                const TensorDesc packed = TensorDesc::of(tensor.type, tensor.sizes);
                if (std::exchange(tensor, packed) != packed) {
                    attemptDesc(simpler);
                }
            }
        }
    }

    /// Replaces the elements [begin, end) of an input.
    bool attemptValues(const std::string& name, Index begin, Index end, double (*plainer)(double)) {
        Case simpler = best_;
        Buffer& buffer = simpler.inputs[name];
        for (Index offset = begin; offset < end; ++offset) {
            buffer.set(offset, Scalar::of(buffer.type, plainer(buffer.at(offset).as<double>())));
        }
        return buffer == best_.inputs[name] || attempt(std::move(simpler));
    }

    void simplifyValues(const std::string& name) {
        constexpr Index mostParts = 32;
        const Index count = best_.inputs[name].count;
        const auto one = [](double) { return 1.0; };
        const auto whole = [](double value) { return std::round(value); };
        for (Index parts = 1; parts <= mostParts && parts < 2 * count; parts *= 2) {
            for (Index part = 0; part < parts && triesLeft_ > 0; ++part) {
                const Index begin = count * part / parts;
                const Index end = count * (part + 1) / parts;
                if (!attemptValues(name, begin, end, one) && isFloat(best_.inputs[name].type)) {
                    attemptValues(name, begin, end, whole);
                }
            }
        }
    }

    Case best_;
    FunctionRef<bool(const Case&)> stillFails_;
    Index triesLeft_;
};

} // namespace

Case withDesc(const Case& original, OperatorDesc desc, bool keepsLast) {
    Case result = {.name = original.name, .desc = std::move(desc), .executionFlags = original.executionFlags};
    const std::vector<Slot> oldSlots = presentSlots(*original.desc);
    for (const Slot& slot : presentSlots(*result.desc)) {
        if (const auto input = original.inputs.find(slot.name); input != original.inputs.end()) {
            const TensorDesc& old = tensorNamed(oldSlots, slot.name);
            result.inputs[slot.name] =
                old == *slot.tensor ? input->second : cropped(input->second, old, *slot.tensor, keepsLast);
        }
        if (original.bindingOffsets.contains(slot.name)) {
            result.bindingOffsets[slot.name] = original.bindingOffsets.at(slot.name);
        }
        if (original.inPlace.contains(slot.name)) {
            result.inPlace[slot.name] = original.inPlace.at(slot.name);
        }
    }
    return result;
}

Case shrink(const Case& failing, FunctionRef<bool(const Case&)> stillFails, Index mostTries) {
    if (!failing.desc || !failing.error.empty() || !isValid(*failing.desc)) {
        return failing;
    }
    Case judgedByOracle = withDesc(failing, *failing.desc);
    return stillFails(judgedByOracle) ? Shrinker(std::move(judgedByOracle), stillFails, mostTries).run() : failing;
}

} // namespace dmlref::generate
