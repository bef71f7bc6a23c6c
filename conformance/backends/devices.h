// Where a DirectML device comes from. All that follows uses only the public API, but for the reference's extensions.
#pragma once

#include "com/platform.h"
#include "interop/extensions.h"

#include <DirectML.h>

#include <string>
#include <vector>

namespace dmlref::conformance {

struct Devices {
    ComPtr<ID3D12Device> d3d12;
    ComPtr<IDMLDevice> dml;
    /// Null unless this is the reference.
    ComPtr<interop::IExtensible> extensible;
    /// For reports and result files.
    std::string name;
};

/// dmlref's own libraries, set up by the DMLREF_ variables.
Devices openReference(bool debugLayer);

/// Any DirectML library, over the system's Direct3D 12. Called again after a device removal.
Devices openDirectMl(const std::string& library, const std::string& adapter, bool debugLayer);

/// The errors and warnings that Direct3D's debug layer has collected since the last call. Real DirectML's are among
/// them.
std::vector<std::string> takeDebugMessages(ID3D12Device* device);

} // namespace dmlref::conformance
