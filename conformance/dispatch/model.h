// A model of Microsoft's DxDispatch, in memory. docs/dxdispatch.md describes the file.
#pragma once

#include "core/desc.h"
#include "format/files.h"

#include <map>
#include <optional>
#include <variant>

namespace dmlref::conformance::dxdispatch {

struct Resource {
    /// Unknown for a list of mixed types.
    DataType type = DataType::Unknown;
    /// Of the initial values, which are what a print command shows.
    Index valueBytes = 0;
    /// Padded to a multiple of 4.
    std::vector<std::byte> bytes;
    /// Where the initial values came from, if from a file.
    format::Path source;
};

struct Binding {
    std::string resource;
    Index byteOffset = 0;
};

/// By Slot::name. Each tensor lies within its resource.
using Bindings = std::map<std::string, Binding>;

struct Dispatchable {
    OperatorDesc desc;
    std::uint32_t executionFlags = 0;
    bool isCompiledAsGraph = false;
    /// The inputs that are OWNED_BY_DML.
    Bindings ownedBindings;
};

struct Dispatch {
    std::string dispatchable;
    /// All other tensors.
    Bindings bindings;
};

struct Print {
    std::string resource;
    bool isVerbose = false;
};

struct WriteFile {
    std::string resource;
    format::Path target;
    /// Present for a .npy file.
    std::optional<std::vector<Index>> shape;
};

using Step = std::variant<Dispatch, Print, WriteFile>;

/// Every name in it resolves. Its descs may be invalid.
struct Model {
    std::map<std::string, Resource> resources;
    std::map<std::string, Dispatchable> dispatchables;
    std::vector<Step> commands;
};

struct ModelLimits {
    /// The only folder in and below which the model may write.
    format::Path outputFolder;
    /// Of all resources together.
    Index maxBytes;
    /// Where it may read, besides its own folder and the current one.
    std::vector<std::string> allowedFolders;
};

/// Throws FormatError. Warns of what DxDispatch would ignore in silence.
Model readModel(const format::Path& path, const ModelLimits& limits);

} // namespace dmlref::conformance::dxdispatch
