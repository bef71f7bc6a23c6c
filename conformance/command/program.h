// Where this program is, and what lies around it.
#pragma once

#include "format/files.h"

namespace dmlref::conformance {

/// The running executable, with links resolved.
format::Path programPath();

/// The program as the user typed it, for commands that they can paste.
std::string& programInvocation();

/// Data that ships with the program: "cases" or "points". Throws FormatError when it is not there.
format::Path shippedFolder(const std::string& name);

} // namespace dmlref::conformance
