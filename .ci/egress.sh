#!/usr/bin/env bash
# Installs what the egress proxy needs into .tools/egress, for its tests and its type check.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../kind/settings.sh"
cd "$ROOT"

install_python_312
[[ -x .tools/egress/bin/python ]] || uv venv --quiet --clear --python .tools/python-3.12/bin/python .tools/egress
uv pip install --quiet --compile-bytecode --python .tools/egress --requirements egress/requirements.txt
