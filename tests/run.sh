#!/usr/bin/env bash
set -euo pipefail

help_message="Usage: $0 [--full] [-- PYTEST_ARGUMENTS]

Sets up .venv, then runs ruff, mypy, import-linter, shellcheck and the tests.

  --full   also check against Kaldi, Slurm, Chromium, a downloaded encoder, an installed wheel and
           other versions of the dependencies. This installs them: see docs/testing.md"
full=false

cd "$(dirname "$0")/.."
# shellcheck source=utils/parse_options.sh
. utils/parse_options.sh
[ -n "${SONOSCENE_PYTHON:-}" ] || python3 utils/setup_venv.py test
# shellcheck source=path.sh
. ./path.sh

ruff check steps utils local tests
ruff format --check steps utils local tests
mypy steps/libs/sonoscene steps/*.py utils/*.py local/*.py
lint-imports --no-cache
shellcheck -x .ci/run path.sh egs/*/run.sh egs/*/cmd.sh utils/*.sh tests/*.sh tests/bench/*.sh

if $full; then
  tests/install_tools.sh kaldi python slurm chromium sox ffmpeg
  set -- -m "" "$@"
fi
# The tests start Python thousands of times, and may be run where it writes no bytecode itself.
python3 -m compileall -q steps/libs
python3 -m pytest -n auto --dist loadfile --no-loadscope-reorder "$@"
