#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace dmlref::oracle {

/// What arithmetic a backend may use. Each profile allows all that the ones before it do.
enum class Profile {
    /// Float32 arithmetic with Direct3D's accuracy.
    Default,
    /// Operands of matrix products may be cut to TF32's 10 fraction bits.
    Tf32,
    /// Every step may be float16, accumulation included: DML_EXECUTION_FLAG_ALLOW_HALF_PRECISION_COMPUTATION.
    Half,
};

struct ProfileInfo {
    Profile profile;
    /// "default", "tf32", "half"
    const char* name;
    const char* description;
};

/// From the strictest to the loosest.
std::span<const ProfileInfo> allProfiles();

const char* nameOf(Profile profile);
std::optional<Profile> findProfile(std::string_view name);

} // namespace dmlref::oracle
