name: Windows

on:
  push:
    branches: [main]
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  zip:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - uses: ./.github/actions/debian
      - run: scripts/test-windows build
      - uses: actions/upload-artifact@v4
        with:
          name: release-windows
          path: build-windows/dmlref-windows-x64.zip
          if-no-files-found: error

  warp:
    needs: zip
    runs-on: windows-2025
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      DMLREF: dmlref-windows-x64/dmlref.exe
      # In a process of its own, so that a crash on an invalid desc costs one case.
      DIRECTML: >-
        dmlref-windows-x64\dmlref.exe serve --backend directml --library C:\Windows\System32\DirectML.dll --adapter warp
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release-windows
      - run: 7z x dmlref-windows-x64.zip
      - name: The suite on the host device
        run: '"$DMLREF" check --min-passed 100% --report reports/host.xml'
      - name: The suite over the bridge
        run: >
          "$DMLREF" check --backend directml --library dmlref-windows-x64/drop-in/DirectML.dll --adapter warp
          --debug-layer --report reports/bridge.xml --report reports/bridge.html
      # What Microsoft's library does differently is a finding, so exit statuses 1 and 3 do not fail these two.
      - name: Settle the open points on Microsoft's DirectML
        run: |
          "$DMLREF" run dmlref-windows-x64/points --backend "$DIRECTML" --out reports/points.json || [ $? -eq 1 ]
          "$DMLREF" settle reports/points.json >>"$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
      - name: The suite on Microsoft's DirectML
        run: >
          "$DMLREF" check --backend "$DIRECTML" --allow-inconclusive
          --report reports/directml.json --report reports/directml.html || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

  msvc:
    runs-on: windows-2025
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ilammy/msvc-dev-cmd@v1
      - run: vcpkg install --triplet x64-windows-static cli11 directx-headers fmt highway nlohmann-json tbb
      - run: >
          cmake --preset default -DCMAKE_CXX_COMPILER=cl -DDMLREF_BUILD_TESTS=OFF -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
          -DVCPKG_TARGET_TRIPLET=x64-windows-static --toolchain "$env:VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
      - run: cmake --build build -- -k 0
      # These would take the place of the system's beside dmlref.exe.
      - run: Remove-Item build/bin/dxgi.dll, build/bin/dxcore.dll
      - name: The suite on the host device
        run: build/bin/dmlref.exe check data/cases --min-passed 100%
      - name: The suite over the bridge
        run: build/bin/dmlref.exe check data/cases --backend directml --library build/bin/dmlref-DirectML.dll --adapter warp
