name: dmlref
description: Builds and caches dmlref, puts it on the path, and checks a backend with it

inputs:
  backend:
    description: As for --backend, such as the command that starts a runner. Without it, dmlref is only installed.
  cases:
    description: Case files or folders, one to a line. The default is the shipped suite.
  shard:
    description: As for --shard, such as 2/4.
  arguments:
    description: Further arguments of `dmlref check`, one to a line.
  reports:
    description: The folder for junit.xml, report.html and report.json.
    default: dmlref-reports

outputs:
  prefix:
    description: Where dmlref is installed. Its libraries are in lib/dmlref.
    value: ${{ steps.prepare.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action" prepare'
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.prefix }}
        key: ${{ steps.prepare.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action" build'
    # At once, so that a failing check does not cost the build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.prefix }}
        key: ${{ steps.prepare.outputs.key }}
    - if: inputs.backend != '' || inputs.cases != '' || inputs.shard != '' || inputs.arguments != ''
      shell: bash
      env:
        BACKEND: ${{ inputs.backend }}
        CASES: ${{ inputs.cases }}
        SHARD: ${{ inputs.shard }}
        ARGUMENTS: ${{ inputs.arguments }}
        REPORTS: ${{ inputs.reports }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action" check'
