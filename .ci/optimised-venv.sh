#!/usr/bin/env bash
# Makes .venv on conda-forge's Python, which is built with profile-guided optimisation. By default pyenv's is not.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../kind/settings.sh"

# `make test` names what is missing.
have micromamba || exit 0
conda_install python python=3.11.17
PYTHON=$ROOT/.tools/python/bin/python "$ROOT/.ci/venv.sh" dev
