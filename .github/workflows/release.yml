name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The packages are tested in a root of their own, which mounts /proc.
      options: --privileged
    timeout-minutes: 120
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - uses: ./.github/actions/debian
      - run: scripts/test
      - run: scripts/test-release archive deb wheel
      - uses: actions/upload-artifact@v4
        with:
          name: release-linux
          path: |
            build-release/archive/*.tar.gz
            build-release/deb/*.deb
            build-release/wheel/*.whl
          if-no-files-found: error

  windows:
    uses: ./.github/workflows/windows.yml

  draft:
    needs: [linux, windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: release-*
          path: files
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: find files -type f -print0 | xargs -0 gh release create "$GITHUB_REF_NAME" --draft --notes "See CHANGELOG.md."
