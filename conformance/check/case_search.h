// Finding the files of cases in a folder that may hold other things too.
#pragma once

#include "format/json.h"

namespace dmlref::conformance {

struct FolderListing {
    /// In order of name.
    std::vector<format::Path> jsonFiles;
    /// For each entry that may stand for cases and cannot be read: its path, and why.
    std::vector<std::string> errors;
    std::vector<format::Path> emptyFolders;
};

/// Of a folder and all below it. Links are followed, to each folder once. Hidden files and folders are left out.
FolderListing listFolder(const format::Path& folder);

/// Whether its author meant it to hold cases, in the right form or not. Results, reports and unrelated JSON do not.
bool isMeantToHoldCases(const format::Json& document);

} // namespace dmlref::conformance
