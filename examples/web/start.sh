#!/usr/bin/env bash
# `make web`: builds the web app and serves it. Without THREADYARD_URL, it starts the example agent and a scripted model too.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PWD/../../.venv/bin:$PATH
scratch=$(mktemp -d)
children=()
trap 'kill ${children[@]+"${children[@]}"} 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
trap 'exit 0' INT TERM

# Starts a server in the background, and sets $address to the loopback address that it prints.
serve() {
  local log=$scratch/${#children[@]}.log
  : >"$log"
  "$@" >>"$log" 2>&1 &
  children+=($!)
  until address=$(grep -m 1 -oE 'http://127\.0\.0\.1:[0-9]+' "$log"); do
    kill -0 $! 2>/dev/null || { cat "$log" >&2; exit 1; }
    sleep 0.1
  done
}

secret() { node -p 'crypto.randomUUID()'; }

example_agent() {
  # A real database or a looser permission mode in your shell is not meant for the example.
  unset DATABASE_URL THREADYARD_PERMISSIONS_MODE
  export OPENAI_API_KEY=$model_key OPENAI_BASE_URL=$1 THREADYARD_STATE_DIR=$scratch/state
  exec threadyard start --cwd agent --host 127.0.0.1 --port 0
}

if ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(+(a * 100 + +b < 2019))' 2>/dev/null; then
  echo "error: the web app needs Node.js 20.19 or later, with npm." >&2
  exit 1
fi
if ! cmp -s package.json node_modules/.installed; then
  echo "==> Installing the web app's packages"
  npm install --loglevel error
  cp package.json node_modules/.installed
fi
npm run --silent build -- --logLevel warn

if [[ -z ${THREADYARD_URL:-} ]]; then
  # Without a key, any page in the user's browser could rewrite the script, and so choose the agent's commands.
  model_key=${SCRIPTED_MODEL_KEY:-$(secret)}
  serve python -m threadyard.testing --host 127.0.0.1 --port 0 --script agent/script.yaml --api-key "$model_key"
  echo "==> Scripted model: $address"
  export THREADYARD_TOKEN=${THREADYARD_TOKEN:-$(secret)}
  serve example_agent "$address/v1"
  echo "==> Example agent: $address. Its commands run on this machine, and are NOT isolated"
  export THREADYARD_URL=$address THREADYARD_ROUTE=/assistant#agent
fi

node --import tsx server/main.ts &
children+=($!)
wait $!
