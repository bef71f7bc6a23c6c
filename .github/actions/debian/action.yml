name: Prepare Debian
description: What the scripts expect of a debian:12 container, and a cache of what they fetch

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get install -y --no-install-recommends bzip2 curl npm
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
    - uses: actions/cache@v4
      with:
        path: ~/.cache/dmlref
        key: fetched-${{ github.job }}-${{ hashFiles('scripts/**') }}
