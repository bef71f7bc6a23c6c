# shellcheck shell=bash
# dmlref on top of Wine's own Direct3D 12, which runs on lavapipe. Sourced by test-windows.

# Wine offers an adapter only where there is a display. This one takes a free number, and ends with the script.
start_display() {
  need_packages python3 xvfb mesa-vulkan-drivers libvulkan1
  local number
  exec 8< <(exec Xvfb -displayfd 1 -nolisten tcp 2>/dev/null)
  # shellcheck disable=SC2064
  trap "kill $!" EXIT
  read -r -t 60 -u 8 number || fail "Xvfb does not start"
  export DISPLAY=:$number
}

# A prefix of its own, so that it shares no Wine server with tests that run without a display.
prepare_bridge_wine() {
  prepare_wine
  export WINEPREFIX=$cache/wine-bridge
  cached "$WINEPREFIX" create_wine_prefix
  start_display
}

test_bridge_programs() {
  echo "== Lists, queues and shaders"
  WINEPATH=$package timeout 600 wine "$build/tests/bin/bridge_test.exe" --minimal
}

test_suite_over_bridge() {
  echo "== The shipped suite"
  local dmlref=(wine "$package/dmlref.exe") folder=$build/bridge
  mkdir -p "$folder"
  "${dmlref[@]}" check --backend directml --library "$package/drop-in/DirectML.dll" --adapter warp --debug-layer \
    2>"$folder/messages.txt" || { cat "$folder/messages.txt" && return 1; }
  if grep -E 'debug layer: .*(barrier|the state|released|descriptor)' "$folder/messages.txt"; then
    fail "the debug layer objects to how --backend directml drives a library"
  fi
  "${dmlref[@]}" run "$package/cases" --out "$folder/host.json"
  DMLREF_ADAPTER=warp "${dmlref[@]}" run "$package/cases" --out "$folder/bridge.json"
  python3 -B "$root/tests/windows/bridge/same_results.py" "$folder/host.json" "$folder/bridge.json"
}

test_faulty_library() {
  echo "== A faulty DirectML library"
  python3 -B "$root/tests/directml_backend/backend_test.py" --library "$package/drop-in/DirectML.dll" \
    --faulty-library "$build/tests/bin/faulty_directml.dll" --adapter warp wine "$package/dmlref.exe"
}

test_onnxruntime_over_bridge() {
  echo "== ONNX Runtime"
  # Without our dxgi.dll the system lists the adapters, as docs/bridge.md advises.
  local folder=$build/bridge/onnxruntime
  mkdir -p "$folder"
  cp "$build/tests/bin/onnxruntime_runner.exe" "$onnxruntime/onnxruntime.dll" "$package"/drop-in/{DirectML,d3d12}.dll \
    "$folder"
  local run=("$DMLREF_ONNX_PREFIX/bin/python" -B "$root/tests/windows/onnxruntime/main.py"
    "$folder/onnxruntime_runner.exe" models --filter gru/float32/fused --filter gru/float32/unfused)
  DMLREF_ADAPTER=warp "${run[@]}"
  if DMLREF_ADAPTER='no such adapter' "${run[@]}" >/dev/null 2>&1; then
    fail "ONNX Runtime ran without its adapter, so it did not use the bridge"
  fi
}

test_bridge() {
  prepare_bridge_wine
  test_bridge_programs
  test_suite_over_bridge
  test_faulty_library
  test_onnxruntime_over_bridge
  echo "The bridge passed"
}
