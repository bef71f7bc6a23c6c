// What every function of libdmlref gives back: a status, and a verdict that owns all that it points to.
#pragma once

#include "core/function_ref.h"
#include "oracle/verdict.h"

#include <dmlref/oracle.h>

namespace dmlref::library {

/// Runs `work`, which judges nothing, and turns its exception into DMLREF_ERROR.
DmlrefStatus answer(const DmlrefVerdict** verdict, FunctionRef<void()> work);

/// Likewise, for work that judges.
DmlrefStatus answerWithVerdict(const DmlrefVerdict** verdict, FunctionRef<oracle::Verdict()> work);

/// The C API's lists: `pointerTo(item)` for each item, and then null.
template <typename Pointee, typename Items, typename Function>
std::vector<const Pointee*> nullTerminated(const Items& items, const Function& pointerTo) {
    std::vector<const Pointee*> list;
    for (const auto& item : items) {
        list.push_back(pointerTo(item));
    }
    list.push_back(nullptr);
    return list;
}

inline std::vector<const char*> nullTerminated(const std::vector<std::string>& texts) {
    return nullTerminated<char>(texts, [](const std::string& text) { return text.c_str(); });
}

} // namespace dmlref::library
