#!/usr/bin/env bash
# Times each step beside its peers; --help lists the options. docs/speed.md has the method.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
[ -n "${SONOSCENE_PYTHON:-}" ] || python3 "$root/utils/setup_venv.py" test
# shellcheck source=path.sh
. "$root/path.sh"
"$root/tests/install_tools.sh" kaldi || echo "$0: going on without Kaldi" >&2
[ -z "${SONOSCENE_TEST_DATA:-}" ] || "$root/tests/install_tools.sh" peers

# Where these are set, they keep OpenBLAS from choosing its best kernels, for both sides.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
PYTHONPATH=$root/tests:$root/local:$PYTHONPATH exec python3 "$root/tests/bench/compare.py" "$@"
