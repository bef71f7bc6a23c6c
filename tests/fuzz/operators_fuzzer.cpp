// CreateOperator, then a dispatch, on a mutated case. An input is read from its end: the operator, the case, the
// device, then changes to the desc and to its tensors' contents.
#include "api/desc_conversion.h"
#include "invariant.h"
#include "mutations.h"
#include "rig.h"

using namespace dmlref;
using namespace dmlref::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider bytes(data, size);
    const format::Case& seed = pickSeed(bytes);
    test::Session& session = pickSession(bytes);
    format::Case mutant{.name = seed.name, .desc = seed.desc};
    for (int changes = bytes.ConsumeIntegral<std::uint8_t>() % 8; changes > 0; --changes) {
        mutateDesc(*mutant.desc, bytes);
    }
    ComPtr<IDMLOperator> op;
    if (const HRESULT result = session.tryCreate(*mutant.desc, op); FAILED(result)) {
        const std::string message = test::takeMessages();
        invariant(result == E_INVALIDARG && message.find(seed.desc->schema->name) != std::string::npos,
                  "a refusal is E_INVALIDARG and names the operator: " + message);
        return 0;
    }
    // As the API saw it: an array ends where its count field says.
    mutant.desc = copyDesc(ApiDesc(*mutant.desc).get());
    test::Compiled compiled;
    const HRESULT result = session.dml->CompileOperator(op.Get(), DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&compiled));
    if (!isQuick(mutant)) {
        return 0;
    }
    com::check(result, "CompileOperator");
    for (const Slot& slot : mutant.inputSlots()) {
        if (slot.tensor != nullptr) {
            const auto known = seed.inputs.find(slot.name);
            mutant.inputs[slot.name] = valuesFor(*slot.tensor, known == seed.inputs.end() ? nullptr : &known->second);
        }
    }
    dispatch(session, compiled, mutant, bytes);
    return 0;
}
