# shellcheck shell=bash
# Builds dmlref's dependencies for mingw-w64, as static libraries, from Debian's packages. Sourced by test-windows.

# build_dependency FOLDER NAME CMAKE_OPTION...: builds and installs the source package NAME, and keeps its licence.
build_dependency() {
  local folder=$1 name=$2
  shift 2
  local source=("$folder/$name"-*/)
  cmake -S "${source[0]}" -B "$folder/build/$name" -G Ninja --toolchain "$root/cmake/mingw-w64.cmake" \
    --install-prefix "$DMLREF_MINGW_PREFIX" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF --log-level=ERROR \
    -Wno-dev "$@" >/dev/null
  cmake --build "$folder/build/$name" --target install >"$folder/$name.log" 2>&1 ||
    { cat "$folder/$name.log" && return 1; }
  install -D -m 644 "${source[0]}/debian/copyright" "$DMLREF_MINGW_PREFIX/share/licences/$name.txt"
}

# copy_headers PACKAGE: copies an installed header-only library, since /usr/include itself must stay out of the build.
copy_headers() {
  dpkg -L "$1" | sed -nE 's,^/usr/(include/.*|share/cmake/.*),\1,p' |
    tar -C /usr --no-recursion -cT - | tar -C "$DMLREF_MINGW_PREFIX" -x
  install -D -m 644 "/usr/share/doc/$1/copyright" "$DMLREF_MINGW_PREFIX/share/licences/${1%-dev}.txt"
}

install_dependencies() {
  need_packages dpkg-dev directx-headers-dev libcli11-dev nlohmann-json3-dev
  local folder=$DMLREF_MINGW_PREFIX/src
  fetch_from_debian "$folder" deb-src amd64 source fmtlib highway onetbb
  build_dependency "$folder" fmtlib -DFMT_DOC=OFF -DFMT_TEST=OFF
  build_dependency "$folder" highway -DBUILD_TESTING=OFF -DHWY_ENABLE_TESTS=OFF -DHWY_ENABLE_EXAMPLES=OFF \
    -DHWY_ENABLE_CONTRIB=OFF
  build_dependency "$folder" onetbb -DTBB_TEST=OFF -DTBB_STRICT=OFF -DTBBMALLOC_BUILD=OFF \
    -DTBB_DISABLE_HWLOC_AUTOMATIC_SEARCH=ON
  rm -r "$folder"
  # Even a static oneTBB asks the linker to export its functions, which would then leak out of our DLLs.
  x86_64-w64-mingw32-objcopy --remove-section .drectve "$DMLREF_MINGW_PREFIX"/lib/libtbb*.a

  copy_headers directx-headers-dev
  copy_headers libcli11-dev
  copy_headers nlohmann-json3-dev
  install -m 644 /usr/share/doc/gcc-mingw-w64-base/copyright "$DMLREF_MINGW_PREFIX/share/licences/gcc-runtime.txt"
  install -m 644 /usr/share/doc/mingw-w64-common/copyright "$DMLREF_MINGW_PREFIX/share/licences/mingw-w64.txt"
}
