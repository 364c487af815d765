# shellcheck shell=bash
# Source this to put steps/, utils/ and the Python environment on the PATH.
# The environment is .venv, made on first use, unless SONOSCENE_PYTHON names a Python of your own.

SONOSCENE_ROOT=$(unset CDPATH && cd -P "$(dirname "${BASH_SOURCE[0]:-$0}")/steps" && cd .. && pwd)
if [ -n "${SONOSCENE_PYTHON:-}" ]; then
  # The scripts start with "python3", so that name must be beside it, and be the same version.
  if ! sonoscene_python=$(command -v "$SONOSCENE_PYTHON") ||
    [ "$("$sonoscene_python" -V)" != "$("$(dirname "$sonoscene_python")/python3" -V)" ]; then
    echo "SONOSCENE_PYTHON must be the python3 of an environment, and $SONOSCENE_PYTHON is not" >&2
    return 1
  fi
else
  python3 "$SONOSCENE_ROOT/utils/setup_venv.py" || return 1
  sonoscene_python=$SONOSCENE_ROOT/.venv/bin/python3
fi

export SONOSCENE_ROOT
PATH=$SONOSCENE_ROOT/steps:$SONOSCENE_ROOT/utils:$(cd "$(dirname "$sonoscene_python")" && pwd):$PATH
export PYTHONPATH=$SONOSCENE_ROOT/steps/libs${PYTHONPATH:+:$PYTHONPATH}
export LC_ALL=C PYTHONUTF8=1 # Kaldi's sort order, and UTF-8 names all the same
