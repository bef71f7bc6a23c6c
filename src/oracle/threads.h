#pragma once

#include "core/function_ref.h"

namespace dmlref::oracle {

/// Runs `work` in float64 whatever DMLREF_PRECISION says, on the threads that DMLREF_THREADS allows.
void onOracleThreads(FunctionRef<void()> work);

} // namespace dmlref::oracle
