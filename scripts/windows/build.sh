# shellcheck shell=bash
# The cross build and its zip. Sourced by test-windows.

# cross_build [TARGET...]
cross_build() {
  need_packages cmake ninja-build python3 g++-mingw-w64-x86-64-posix
  cached "$DMLREF_MINGW_PREFIX" install_dependencies
  cmake -S "$root" --preset windows --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" >/dev/null
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}" -- --quiet -k 0
}

# Packs the zip and unpacks it as $package, so that the tests run what a user gets.
pack() {
  need_packages zip unzip
  local name=${package##*/}
  rm -rf "$build/staged" "$build/$name.zip" "$package"
  cmake --install "$build" --component windows --prefix "$build/staged/$name" >/dev/null
  (cd "$build/staged" && zip -qr "$build/$name.zip" "$name")
  unzip -q "$build/$name.zip" -d "${package%/*}"
  echo "Packed $build/$name.zip"
}

# with_drop_in PROGRAM [FILE...]: puts a test program and the files in a folder with the drop-in DLLs, as a user would,
# and prints its new path.
with_drop_in() {
  local folder=$build/programs/${1%.exe}
  mkdir -p "$folder"
  cp "$build/tests/bin/$1" "${@:2}" "$package"/drop-in/*.dll "$folder"
  echo "$folder/$1"
}
