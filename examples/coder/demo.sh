#!/usr/bin/env bash
# `make demo`: the coder agent on the test cluster or, where there can be none, embedded.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../../kind/settings.sh"
cd "$ROOT"
here=examples/coder
scratch=$(mktemp -d)
children=()
trap 'kill ${children[@]+"${children[@]}"} 2>/dev/null || true; rm -rf "$scratch"' EXIT

kube() { kind/run kubectl --namespace demo "$@"; }
put() { kube create "$@" --dry-run=client --output yaml | kube apply --server-side --filename - >/dev/null; }
# The example names the test cluster's images, which a cluster of your own gets from your registry.
apply() { sed "s|localhost/|$THREADYARD_TEST_REGISTRY/|" "$1" | kube apply --filename -; }

# Starts a server in the background, and sets $address to the loopback address that it prints.
serve() {
  local log=$scratch/${#children[@]}.log
  "$@" >"$log" 2>&1 &
  children+=($!)
  until_ok grep -qE '127\.0\.0\.1:[0-9]+' "$log"
  address=$(grep -oE '127\.0\.0\.1:[0-9]+' "$log" | head -n 1)
}

choose_model() {
  if [[ -z ${OPENAI_API_KEY:-} ]]; then
    say "Model: scripted, through the Responses API, since OPENAI_API_KEY is not set"
  elif [[ $1 == native ]]; then
    say "Model: scripted. OPENAI_API_KEY is set, but the native node has no route out; with Docker it is used"
    unset OPENAI_API_KEY
  else
    say "Model: gpt-5.4-mini, with your OPENAI_API_KEY"
  fi
}

embedded() {
  say "Running the same turns embedded. Each thread gets a folder on this machine, which is NOT isolated"
  choose_model embedded
  if [[ -z ${OPENAI_API_KEY:-} ]]; then
    serve python -m threadyard.testing --port 0 --script $here/script.yaml
    export OPENAI_API_KEY=scripted OPENAI_BASE_URL=http://$address/v1
  fi
  mkdir -p "$scratch/app/workspace" "$scratch/app/src/app/coder"
  python - $here/agentapp.yaml "$scratch/app" <<'PYTHON'
import pathlib, sys, yaml
spec = yaml.safe_load(pathlib.Path(sys.argv[1]).read_text())["spec"]
pathlib.Path(sys.argv[2], "src/app/coder/agent.yaml").write_text(yaml.safe_dump(spec["agents"]["coder"]))
# Here commands run on this machine, so only those of the demo go unasked.
pathlib.Path(sys.argv[2], "threadyard.yaml").write_text("permissions: {allow: {bash: [python3 primes.py, id -u]}}")
PYTHON
  serve threadyard start --cwd "$scratch/app" --port 0
  python $here/converse.py "http://$address"
}

set_up_model() {
  choose_model "$LANE"
  if [[ -z ${OPENAI_API_KEY:-} ]]; then
    put configmap script --from-file $here/script.yaml
    apply $here/scripted-model.yaml
    kube rollout status deployment/model --timeout 2m
    local OPENAI_API_KEY=scripted OPENAI_BASE_URL=http://model.demo.svc:8000/v1
  fi
  printf 'OPENAI_API_KEY=%s\nOPENAI_BASE_URL=%s\n' "$OPENAI_API_KEY" "${OPENAI_BASE_URL:-https://api.openai.com/v1}" \
    >"$scratch/model.env"
  local before
  before=$(kube get secret model --ignore-not-found --output 'jsonpath={.metadata.resourceVersion}')
  put secret generic model --from-env-file "$scratch/model.env"
  # A runtime from an earlier demo read the old key when it started.
  if [[ $before != "$(kube get secret model --output 'jsonpath={.metadata.resourceVersion}')" ]]; then
    kube delete agentapp coder --ignore-not-found --cascade=foreground
  fi
}

on_cluster() {
  kind/images/load
  kind/install >/dev/null
  put namespace demo
  set_up_model
  say "Applying $here/agentapp.yaml"
  apply $here/agentapp.yaml
  kube wait --for=condition=Ready agentapp/coder --timeout 5m || { kube describe agentapp/coder; exit 1; }

  say "Talking to the agent, on two threads"
  serve kind/run kubectl --namespace demo port-forward service/coder :8000
  THREADYARD_TOKEN=$(kube get secret coder-auth --output 'jsonpath={.data.token}' | base64 --decode) \
    kind/run python $here/converse.py "http://$address"

  local sandboxes
  sandboxes=$(kube get agentapp coder --output 'jsonpath={.status.sandboxNamespace}')
  echo
  say "Each thread has its own Pod and disk, in the namespace $sandboxes"
  kind/run kubectl --namespace "$sandboxes" get sandboxthreads,pods,persistentvolumeclaims
  cat <<'TEXT'

To go on by hand:

  kind/run bash
  kubectl -n demo port-forward service/coder 8000 >/dev/null &
  TOKEN=$(kubectl -n demo get secret coder-auth -o jsonpath='{.data.token}' | base64 --decode)
  curl -N localhost:8000/threads/mine/runs/stream -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' \
    -d '{"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": "Write primes.py and run it."}]}}'
  curl -X DELETE localhost:8000/threads/mine -H "Authorization: Bearer $TOKEN"

`make down` removes everything.
TEXT
}

status=0
kind/up || status=$?
case $status in
  0) on_cluster ;;
  "$UNAVAILABLE") embedded ;;
  *) exit $status ;;
esac
