# shellcheck shell=bash
# Source this, then call: build_dmlref TARGET [CMAKE_OPTION...]. It leaves the repository's folder in $root.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/packages.sh"
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

# Build output goes to stderr, so that the caller's own output can be piped.
build_dmlref() {
    local target=$1
    shift
    cmake -S "$root" --preset default --log-level=WARNING "$@" >/dev/null
    NINJA_STATUS=${NINJA_STATUS:-'[%p: %f of %t, %e s] '} cmake --build "$root/build" --parallel "$jobs" --target "$target" >&2
}
