#!/bin/bash
# fresh.sh archive|deb|wheel FILE: installs the file and uses it. scripts/test-release runs this in a throwaway root.
set -euo pipefail

if [[ -n $(find /usr -name 'libtbb*' -o -name 'libfmt*' -o -name 'libhwy*') ]]; then
    echo "this root has libraries that the package must bring itself" && exit 1
fi

use_command() {
    "$1" --version
    "$1" check --min-passed 100%
    [[ $("$1" spec sdpa) == *MULTIHEAD_ATTENTION* ]]
    "$1" settle --backend reference >/dev/null
}

# use_python COMMAND...
use_python() {
    "$@" -B - <<'END'
import dmlref
import numpy as np

a, b = np.random.default_rng(1).standard_normal((2, 64, 64), np.float32)
dmlref.assert_close(a @ b, "GEMM", ATensor=a, BTensor=b)
assert dmlref.judge(b @ a, "GEMM", ATensor=a, BTensor=b).status == "fail"
assert len(dmlref.read_suite()) > 3000
END
}

use_tree() {
    use_command "$1/bin/dmlref"
    use_python env "PYTHONPATH=$1/share/dmlref/python" python3
    python3 "$1/share/doc/dmlref/examples/ctypes/run_operators.py" "$1/bin/dmlref" "$1/lib/dmlref"
}

case $1 in
archive)
    mkdir "/opt/some where"
    tar -xzf "$2" -C "/opt/some where" --strip-components=1
    use_tree "/opt/some where"
    ;;
deb)
    dpkg --install "$2" >/dev/null
    use_tree /usr
    dpkg --purge dmlref >/dev/null
    [[ -z $(find /usr -name '*dmlref*') ]]
    ;;
wheel)
    python3 -m venv --system-site-packages environment
    environment/bin/pip install --quiet --no-index "$2"
    use_command environment/bin/dmlref
    use_python environment/bin/python
    ;;
*) exit 2 ;;
esac
