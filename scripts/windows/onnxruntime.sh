# shellcheck shell=bash
# ONNX Runtime as a client of the DLLs. Sourced by test-windows.

onnxruntime_version=1.24.3
onnxruntime_sha256=4bc168111012971ae1ffef36c1f29c06b026d17e9063bd17f6390359fbe32a84
onnxruntime=$cache/onnxruntime-$onnxruntime_version

# The package also holds Microsoft's DirectML.dll, whose licence is for Windows only: that is never unpacked.
install_onnxruntime() {
  command -v npm >/dev/null || fail "npm is needed to fetch onnxruntime.dll: install Debian's npm package"
  mkdir -p "$onnxruntime"
  cd "$onnxruntime"
  local archive
  archive=$(npm pack --loglevel=error "onnxruntime-node@$onnxruntime_version")
  tar -xzf "$archive" --strip-components=5 package/bin/napi-v6/win32/x64/onnxruntime.dll
  rm "$archive"
  sha256sum --check --quiet <<<"$onnxruntime_sha256  onnxruntime.dll"
}

# ONNX brings its node tests, and onnxruntime-cpp the header.
install_onnx() {
  command -v micromamba >/dev/null || fail "micromamba is needed to fetch ONNX from conda-forge: put it on the PATH"
  micromamba create --quiet --yes --prefix "$DMLREF_ONNX_PREFIX" --override-channels --channel conda-forge \
    python=3.12 onnx=1.21.0 'onnxruntime-cpp=1.24.2=*cpu'
}

prepare_onnxruntime() {
  cached "$onnxruntime" install_onnxruntime
  cached "$DMLREF_ONNX_PREFIX" install_onnx
}

# run_onnxruntime [ARG...]: puts the drop-in DLLs beside an ONNX Runtime program, as a user would, and tests it.
run_onnxruntime() {
  local folder=$build/onnxruntime
  rm -rf "$folder"
  mkdir "$folder"
  cp "$build/tests/bin/onnxruntime_runner.exe" "$onnxruntime/onnxruntime.dll" "$package"/drop-in/*.dll "$folder"
  "$DMLREF_ONNX_PREFIX/bin/python" -B "$root/tests/windows/onnxruntime/main.py" "$folder/onnxruntime_runner.exe" "$@"
}
