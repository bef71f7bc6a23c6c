#include "oracle/threads.h"

#include "core/parallel.h"

namespace dmlref::oracle {

void onOracleThreads(FunctionRef<void()> work) {
    // Never destroyed: a caller's own static destructors may still judge.
    static const Executor* const executor = [] {
        Settings settings = settingsFromEnvironment();
        settings.precision = Precision::Reference;
        return new Executor(settings);
    }();
    executor->run(work);
}

} // namespace dmlref::oracle
