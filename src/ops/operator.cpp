#include "ops/operator.h"

#include "core/version.h"
#include "ops/registry.h"
#include "ops/table_rules.h"
#include "simd/target.h"

namespace dmlref::ops {

Operator::Operator(OperatorDesc desc, Extensions extensions)
    : desc_(std::move(desc)), inputs_(slotsOf(desc_, FieldKind::Input)), outputs_(slotsOf(desc_, FieldKind::Output)),
      placed_(desc_.fields.size()), implementation_(&Registry::find(desc_.type())) {
    const auto place = [this](const std::vector<Slot>& slots, FieldKind direction) {
        for (std::size_t index = 0; index < slots.size(); ++index) {
            if (slots[index].tensor != nullptr) {
                Tensor view = slots[index].tensor->view();
                view.name = slots[index].name.c_str();
                placed_[slots[index].field].push_back({view, direction, index});
            }
        }
    };
    try {
        checkAgainstTable(desc_, extensions);
        place(inputs_, FieldKind::Input);
        place(outputs_, FieldKind::Output);
        implementation_->check(bind());
    } catch (const InvalidArgument& refusal) {
        throw InvalidArgument(fmt::format("DML_OPERATOR_{}: {}", desc_.schema->name, refusal.what()));
    }
}

void Operator::run(std::span<const Memory> inputs, std::span<const Memory> outputs) const {
    const bool isFast = currentSettings().precision == Precision::Fast;
    (isFast ? implementation_->fast : implementation_->reference)(bind(inputs, outputs));
}

Index Operator::packedBytes(Index inputSlot) const {
    const Packing& packing = implementation_->packing;
    return packing.slot == inputSlot && inputs_[inputSlot].tensor->ownedByDml() ? packing.bytes(bind()) : 0;
}

void Operator::pack(Index inputSlot, const std::byte* data, std::byte* packed) const {
    std::vector<Memory> inputs(inputs_.size());
    inputs[inputSlot].data = const_cast<std::byte*>(data);
    implementation_->packing.pack(bind(inputs), packed);
}

std::string describe(const Settings& settings) {
    const int threads = Executor(settings).settings().threads;
    return fmt::format("dmlref {}, {}, {}, {} thread{}", DMLREF_VERSION,
                       settings.precision == Precision::Fast ? "fast" : "reference",
                       simd::targetName(settings.simdCeiling), threads, threads == 1 ? "" : "s");
}

} // namespace dmlref::ops
