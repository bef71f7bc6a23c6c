// Tensors whose rows lie more than 2^32 elements apart, in memory that is only mapped where it is touched.
#include "movement/checks.h"

#include <sys/mman.h>

#include <algorithm>

using namespace dmlref;
using namespace dmlref::test;

namespace {

/// Runs a call again with each tensor's outermost axis of several elements stretched, and compares the outputs.
void checkWithFarRows(Call call) {
    call.run();
    OperatorDesc far = call.desc;
    for (FieldValue& field : far.fields) {
        for (TensorDesc& tensor : field.tensors) {
            const Dims packed = packedStrides(Dims(tensor.sizes));
            Sizes strides(packed.begin(), packed.end());
            const auto outermost =
                std::find_if(tensor.sizes.begin(), tensor.sizes.end(), [](Index n) { return n > 1; });
            strides.at(outermost - tensor.sizes.begin()) = largestUint;
            tensor = TensorDesc::of(tensor.type, tensor.sizes, strides);
        }
    }
    const ops::Operator op(far);
    std::vector<std::shared_ptr<void>> mappings;
    const auto map = [&](const Slot& slot) {
        const std::size_t size = slot.tensor->totalBytes;
        void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        REQUIRE(data != MAP_FAILED);
        mappings.emplace_back(data, [size](void* mapped) { munmap(mapped, size); });
        return Memory{.data = static_cast<std::byte*>(data)};
    };
    std::vector<Memory> inputs;
    std::vector<Memory> outputs;
    for (const Slot& slot : op.inputs()) {
        const Tensor view = slot.tensor->view(inputs.emplace_back(map(slot)).data);
        const Values values = call.values(slot.name);
        for (Index i = 0; i < view.count(); ++i) {
            view.set(coordinatesOf(i, view.sizes), values[i]);
        }
    }
    std::transform(op.outputs().begin(), op.outputs().end(), std::back_inserter(outputs), map);
    op.run(inputs, outputs);
    for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
        const Tensor view = op.outputs()[slot].tensor->view(outputs[slot].data);
        Values values;
        for (Index i = 0; i < view.count(); ++i) {
            values.push_back(view.get<double>(coordinatesOf(i, view.sizes)));
        }
        CHECK_MESSAGE(values == call.values(op.outputs()[slot].name), far.schema->name);
    }
}

} // namespace

TEST_CASE("offsets past 4 GiB give the results of packed tensors") {
    const Sizes image = {1, 1, 3, 4};
    const auto onImage = [&](OperatorType type) {
        return Call(type).input("InputTensor", f32, image, randomValues(12, 1));
    };
    const auto padded = [](Call call) { return call.setArray("StartPadding", {1, 0}).setArray("EndPadding", {0, 0}); };
    const auto sliding = [&](OperatorType type, const char* windowField) {
        return padded(onImage(type))
            .setArray(windowField, {2, 2})
            .setArray("Strides", {1, 2})
            .setArray("Dilations", {1, 1});
    };
    const auto indexed = [&](OperatorType type) {
        Call call = onImage(type).output("OutputTensor", f32, image);
        return call.input("IndicesTensor", DataType::Uint32, image, {2, 0, 1, 2, 1, 2, 0, 0, 0, 1, 2, 1});
    };
    checkWithFarRows(sliding(OperatorType::MaxPooling2, "WindowSize")
                         .output("OutputTensor", f32, {1, 1, 3, 2})
                         .output("OutputIndicesTensor", DataType::Uint32, {1, 1, 3, 2}));
    checkWithFarRows(sliding(OperatorType::MaxPoolingGrad, "WindowSize")
                         .input("InputGradientTensor", f32, {1, 1, 3, 2}, counting(6))
                         .output("OutputGradientTensor", f32, image));
    checkWithFarRows(sliding(OperatorType::Unfold, "WindowSizes").output("OutputTensor", f32, {1, 4, 6}));
    checkWithFarRows(indexed(OperatorType::GatherElements).set("Axis", 2));
    checkWithFarRows(
        indexed(OperatorType::ScatterElements).input("UpdatesTensor", f32, image, counting(12)).set("Axis", 2));
    checkWithFarRows(indexed(OperatorType::MaxUnpooling));
    checkWithFarRows(onImage(OperatorType::Padding)
                         .output("OutputTensor", f32, {1, 1, 4, 6})
                         .set("PaddingMode", PaddingMode::Reflection)
                         .setArray("StartPadding", {0, 0, 1, 0})
                         .setArray("EndPadding", {0, 0, 0, 2}));
    checkWithFarRows(onImage(OperatorType::TopK)
                         .output("OutputValueTensor", f32, image)
                         .output("OutputIndexTensor", DataType::Uint32, image)
                         .set("Axis", 2)
                         .set("K", 3));
}
