#include "oracle/profile.h"

namespace dmlref::oracle {
namespace {

constexpr ProfileInfo profiles[] = {
    {Profile::Default, "default", "float32 arithmetic with Direct3D's accuracy"},
    {Profile::Tf32, "tf32", "also allows TF32 operands in matrix products and convolutions"},
    {Profile::Half, "half", "also allows float16 arithmetic and accumulation"},
};

} // namespace

std::span<const ProfileInfo> allProfiles() {
    return profiles;
}

const char* nameOf(Profile profile) {
    return profiles[static_cast<int>(profile)].name;
}

std::optional<Profile> findProfile(std::string_view name) {
    for (const ProfileInfo& info : profiles) {
        if (name == info.name) {
            return info.profile;
        }
    }
    return std::nullopt;
}

} // namespace dmlref::oracle
