# shellcheck shell=bash
# Chooses the Python that makes .venv.

# Debian ships ensurepip apart from Python, and venv cannot do without it.
is_usable_python() { "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' >/dev/null 2>&1; }

# Prints PYTHON, or else the first usable one on PATH. On macOS, a new one often stands beside an old python3.
find_python() {
  # An active .venv is not a candidate: it may be about to be replaced.
  local PATH=${PATH//"$PWD/.venv/bin:"/} name names=(python3 python3.{11..19} python)
  [[ -z ${PYTHON:-} ]] || names=("$PYTHON")
  for name in "${names[@]}"; do
    if is_usable_python "$name"; then command -v "$name" && return; fi
  done
  return 1
}

python_wanted() {
  if [[ -n ${PYTHON:-} ]]; then
    echo "Python 3.11 or later with its venv module, which PYTHON=$PYTHON is not. Name another, or unset it."
  else
    echo "Python 3.11 or later with its venv module (python3-venv on Debian). Put it on PATH, or its path in PYTHON."
  fi
}
