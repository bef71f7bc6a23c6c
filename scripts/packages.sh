# Source this, then call: need_packages DEBIAN_PACKAGE...
# On Debian and Ubuntu it installs those that are missing. Elsewhere it lists them and goes on.

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of: $*" >&2
        return 0
    fi
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

library_packages=(libhwy-dev libtbb-dev libfmt-dev nlohmann-json3-dev libcli11-dev directx-headers-dev)
build_packages=(g++ cmake ninja-build pkg-config python3 "${library_packages[@]}")
test_packages=(doctest-dev libeigen3-dev libmpfr-dev python3-numpy)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dmlref

# This machine's Debian mirrors, each as "URI RELEASE" on a line.
debian_mirrors() {
    local mirrors
    # shellcheck disable=SC2016
    mirrors=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Component: main' | sort -u)
    [[ -n $mirrors ]] || { echo "apt has no Debian package lists: on Debian, run apt-get update" >&2 && return 2; }
    echo "$mirrors"
}

# fetch_from_debian FOLDER TYPE ARCHITECTURE APT_ARGUMENT...: runs apt-get in the folder, on "deb" or "deb-src" lists
# of its own, so that the machine's apt configuration stays as it is.
fetch_from_debian() {
    local folder=$1 type=$2 architecture=$3
    shift 3
    mkdir -p "$folder"/apt/{lists/partial,cache,parts}
    debian_mirrors | sed "s/.*/$type & main/" >"$folder/apt/sources.list"
    local options=(-qq -o "Dir::Etc::SourceList=$folder/apt/sources.list" -o "Dir::Etc::SourceParts=$folder/apt/parts"
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt/cache" -o "APT::Sandbox::User=$(id -un)"
        -o Dir::State::Status=/dev/null -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
    apt-get "${options[@]}" update
    (cd "$folder" && apt-get "${options[@]}" "$@" >/dev/null)
}

conda_prefix() {
    echo "$cache/conda-$1"
}

# need_conda_packages NAME PACKAGE...: makes the environment `conda_prefix NAME` from conda-forge, once.
need_conda_packages() {
    local prefix
    prefix=$(conda_prefix "$1")
    shift
    [ ! -e "$prefix/complete" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to install these from conda-forge: $*" >&2
        return 2
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    touch "$prefix/complete"
}

# For the Python package's tests. Leaves the environment's interpreter in $python.
need_python_environment() {
    need_conda_packages python python=3.12 pytorch-cpu 'onnxruntime=*=*cpu' onnx numpy ml_dtypes pytest hypothesis \
        scikit-build-core pip
    python=$(conda_prefix python)/bin/python
}
