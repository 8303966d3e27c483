#!/usr/bin/env bash
# Installs `langgraph dev` into .tools/langgraph-dev, with the same LangGraph and LangChain as ours.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../../kind/settings.sh"
cd "$ROOT"

install_python_312
[[ .tools/langgraph-dev/bin/python -ef .tools/python-3.12/bin/python ]] || uv venv --quiet --clear --python .tools/python-3.12/bin/python .tools/langgraph-dev
uv pip install --quiet --compile-bytecode --python .tools/langgraph-dev --constraints <(grep -E '^(langchain|langgraph=|openai)' constraints.txt) \
  'langgraph-cli[inmem]' langgraph-api==0.16.7 langgraph-runtime-inmem==0.36.7 langchain langchain-openai
