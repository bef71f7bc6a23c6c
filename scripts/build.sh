# shellcheck shell=bash
# Source this, then call: build_dmlref TARGET [CMAKE_OPTION...]. It leaves the repository's folder in $root.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/packages.sh"

# Build output goes to stderr, so that the caller's own output can be piped.
build_dmlref() {
    local target=$1
    shift
    cmake -S "$root" --preset default --log-level=WARNING "$@" >/dev/null
    cmake --build "$root/build" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$target" >&2
}
