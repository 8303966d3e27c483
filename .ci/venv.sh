#!/usr/bin/env bash
# venv.sh [demo|dev|bench] brings .venv up to date with pyproject.toml and constraints.txt. Each set holds the one before.
# PYTHON names the interpreter.
set -euo pipefail
cd -P "$(dirname "$0")/.."
# shellcheck source=.ci/python.sh
source .ci/python.sh

case ${1:-dev} in
  demo) wanted=(--editable .) holds="demo" ;;
  dev) wanted=(--editable '.[all]' --group dev) holds="demo dev" ;;
  bench) wanted=(--editable '.[all]' --group dev --group bench) holds="demo dev bench" ;;
  *) echo "usage: .ci/venv.sh [demo|dev|bench]" >&2; exit 1 ;;
esac

identity() { "$1" -c 'import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)' 2>/dev/null; }

# Prints why .venv cannot be kept, if it cannot.
fault() {
  local pip=$PWD/.venv/bin/pip python=$PWD/.venv/bin/python
  if ! identity "$python" >/dev/null; then echo "its Python has moved or is gone"
  elif ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then echo "its Python is older than 3.11"
  elif [[ -n ${PYTHON:-} && $(identity "$PYTHON") != "$(identity "$python")" ]]; then echo "PYTHON names another Python"
  # A Python that was upgraded in place looks for packages in a folder named for its new version.
  elif ! "$python" -c 'import pip' 2>/dev/null; then echo "its Python has changed, or it has no pip"
  # Every program in .venv/bin names its interpreter by the full path.
  elif ! grep -qsF "$python" "$pip"; then echo "it was made in another folder"
  fi
}

if [[ -e .venv ]]; then reason=$(fault); fi
if [[ ! -e .venv || -n $reason ]]; then
  python=$(find_python) || { echo "error: this needs $(python_wanted)" >&2; exit 1; }
  [[ ! -e .venv ]] || echo "==> Replacing .venv, since $reason" >&2
  rm -rf .venv
  "$python" -m venv .venv
fi

digest=$(cat pyproject.toml constraints.txt | cksum)
! grep -qsxF "${1:-dev} $digest" .venv/installed || exit 0

echo "==> Installing Python packages into .venv" >&2
.venv/bin/python -m pip install -qq --constraint constraints.txt uv
.venv/bin/uv pip install --quiet --python .venv --compile-bytecode --constraints constraints.txt "${wanted[@]}"
for set in $holds; do echo "$set $digest"; done >.venv/installed
