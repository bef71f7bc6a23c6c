# Source this, then call: need_packages DEBIAN_PACKAGE...
# On Debian and Ubuntu it installs those that are missing. Elsewhere it lists them and goes on.

need_packages() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of: $*" >&2
        return 0
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

build_packages=(g++ cmake ninja-build pkg-config python3 libhwy-dev libtbb-dev libfmt-dev nlohmann-json3-dev
    libcli11-dev directx-headers-dev)
test_packages=(doctest-dev libeigen3-dev libmpfr-dev python3-numpy)

conda_prefix() {
    echo "${XDG_CACHE_HOME:-$HOME/.cache}/dmlref/conda-$1"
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
