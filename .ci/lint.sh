#!/usr/bin/env bash
# Every static check.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../kind/settings.sh"
cd "$ROOT"

shell_scripts() {
  git ls-files --cached --others --exclude-standard '*.sh'
  git grep --untracked --files-with-matches -E '^#!.*[/ ](ba)?sh$' -- ':!*.md' ':!*.py' ':!*.yaml'
}

# A mirror of conda-forge may have no builds for other processors. There, what is on PATH has to do.
conda_install lint shellcheck=0.11.0 actionlint=1.7.12 || [[ $(uname -m) != x86_64 ]]

say "Linting"
ruff check
ruff format --check
mypy
mypy --config-file egress/mypy.ini
lint-imports
shell_scripts | sort -u | xargs shellcheck --external-sources
if have actionlint; then actionlint; else say "SKIPPED: actionlint, which could not be installed for $(uname -m)."; fi
