#pragma once

#include <string>

namespace dmlref::d3d12 {

/// A shared library. It is never unloaded, since the objects that it made may outlive this.
class Library {
public:
    /// The path is UTF-8, and names a file: no search path is tried. Throws InvalidArgument with the loader's reason.
    explicit Library(std::string path);

    /// Null if the library has no such export.
    void* find(const char* name) const;

    /// Throws InvalidArgument if the library has no such export.
    template <typename Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(get(name));
    }

private:
    void* get(const char* name) const;

    std::string path_;
    void* handle_;
};

} // namespace dmlref::d3d12
