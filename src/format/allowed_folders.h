#pragma once

#include "format/files.h"

#include <vector>

namespace dmlref::format {

/// Where a "sourcePath" may lead, so that a file from someone else cannot read the user's other files.
class AllowedFolders {
public:
    /// With all that lies below it.
    void add(const Path& folder);
    /// The folder of a file and, if that is a link, the folder of its target.
    void addFolderOf(const Path& file);

    /// After following links.
    bool contains(const Path& path) const;
    /// Throws FormatError unless it contains the file.
    void require(const Path& file) const;

private:
    std::vector<Path> folders_;
};

} // namespace dmlref::format
