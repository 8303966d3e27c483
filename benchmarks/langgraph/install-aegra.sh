#!/usr/bin/env bash
# Installs Aegra into .tools/aegra, with the same LangGraph and LangChain as ours.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../../kind/settings.sh"
cd "$ROOT"

install_python_312
[[ .tools/aegra/bin/python -ef .tools/python-3.12/bin/python ]] || uv venv --quiet --clear --python .tools/python-3.12/bin/python .tools/aegra
# With its extras, uvicorn takes a faster event loop and HTTP parser.
uv pip install --quiet --compile-bytecode --python .tools/aegra --constraints <(grep -E '^(langchain|langgraph=|openai)' constraints.txt) \
  aegra-api==0.11.0 langchain langchain-openai 'uvicorn[standard]'
