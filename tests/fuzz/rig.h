// What the fuzzers of operators and graphs share: valid cases to start from, devices, and what must hold of a run.
// DMLREF_FUZZ_CASES names the folder of those cases. DMLREF_FUZZ_PRINT=1 prints each case that runs, for `dmlref
// check`.
#pragma once

#include "format/case.h"
#include "session/session.h"

#include <fuzzer/FuzzedDataProvider.h>

namespace dmlref::fuzz {

/// A valid case of any operator.
const format::Case& pickSeed(FuzzedDataProvider& bytes);

/// Of any precision and instruction set, with the extensions allowed.
test::Session& pickSession(FuzzedDataProvider& bytes);

/// Larger descs are created and compiled, but not run: their time would tell nothing.
bool isQuick(const format::Case& mutant);

/// These values, repeated or converted to fit the tensor.
format::Buffer valuesFor(const TensorDesc& tensor, const format::Buffer* known);

/// Changes some of the case's inputs and runs it. It may then have the oracle judge the outputs, sound or spoiled.
void dispatch(test::Session& session, const test::Compiled& compiled, format::Case& mutant, FuzzedDataProvider& bytes);

} // namespace dmlref::fuzz
