#!/bin/bash
# package.sh BUILD_FOLDER: packs the archive, unpacks it elsewhere, and uses it as a user would.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cpack --config "$1/CPackConfig.cmake" -G TGZ -B "$work/packed" >/dev/null
prefix=$work/elsewhere
mkdir "$prefix"
tar -xzf "$work"/packed/*.tar.gz -C "$prefix" --strip-components=1
cd "$work"

echo "-- The program runs on the libraries and the suite beside it"
[[ $(ldd "$prefix/bin/dmlref" | grep -cE "lib(directml|d3d12).so => $prefix/") == 2 ]]
[[ $("$prefix/bin/dmlref" --version) == "dmlref $(sed -n '/^## /{s///p;q}' "$prefix/share/doc/dmlref/CHANGELOG.md")" ]]
"$prefix/bin/dmlref" check
[[ $("$prefix/bin/dmlref" spec gru) == *LinearBeforeReset* ]]
mv "$prefix/share/dmlref/cases" "$work/hidden"
if "$prefix/bin/dmlref" check 2>/dev/null; then
    echo "without its own suite, the installed program found another" && exit 1
fi

echo "-- It stands alone, and its manual is whole"
python3 -B "$here/stands_alone.py" "$prefix" "$prefix/share/doc/dmlref/licences"
python3 -B "$here/links.py" "$prefix"

echo "-- Only public symbols are exported"
if nm -D --defined-only --format=just-symbols "$prefix"/lib/dmlref/*.so | grep -vE '^(DML|D3D12|DXCore|DXGI|CreateDXGI|dmlref[A-Z]|$)|:$'; then
    exit 1
fi

echo "-- find_package"
cmake -S "$here/consumer" -B consumer -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build consumer -- --quiet
consumer/add
consumer/judge

echo "-- pkg-config"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
# shellcheck disable=SC2046
c++ "$here"/../../examples/add/*.cpp $(pkg-config --cflags --libs dmlref) -o add
./add
echo '#include <dxgi1_4.h>
int main() { IDXGIFactory4* factory; return CreateDXGIFactory1(IID_PPV_ARGS(&factory)) != S_OK; }' >ported.cpp
# shellcheck disable=SC2046
c++ ported.cpp $(pkg-config --cflags --libs dmlref-porting) -o ported
./ported
# shellcheck disable=SC2046
cc "$here"/../../examples/*/*.c $(pkg-config --cflags --libs dmlref-oracle) -lm -o judge
./judge
