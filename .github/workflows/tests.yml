name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - scripts/test-sanitizers
          - scripts/test-arm
          - scripts/test-windows onnxruntime && scripts/test-windows bridge
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - uses: ./.github/actions/debian
      - run: ${{ matrix.command }}

  # As a user's workflow would, on Ubuntu's own packages and on Arm hardware.
  action:
    strategy:
      fail-fast: false
      matrix:
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          backend: dmlref serve
          arguments: --min-passed=100%
      - run: cmake -S tests/release/consumer -B consumer && cmake --build consumer && consumer/add && consumer/judge
