#include "runtime/messages.h"

#include "com/errors.h"

namespace dmlref::runtime {
namespace {

std::mutex handlerMutex;
DmlrefMessageHandler currentHandler = nullptr;
void* handlerContext = nullptr;

} // namespace

void setMessageHandler(DmlrefMessageHandler handler, void* context) {
    const std::lock_guard lock(handlerMutex);
    currentHandler = handler;
    handlerContext = context;
}

void deliver(const char* where, const char* message) noexcept {
    const std::lock_guard lock(handlerMutex);
    if (currentHandler != nullptr) {
        currentHandler(handlerContext, where, message);
    } else {
        com::report(where, message);
    }
}

} // namespace dmlref::runtime
