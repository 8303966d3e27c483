# shellcheck shell=bash
# The context lane: a cluster of your own, named by THREADYARD_TEST_CONTEXT. Commands get a kubeconfig that holds
# that context alone, and images reach it through THREADYARD_TEST_REGISTRY.
# shellcheck source=kind/lanes/docker.sh
source "$ROOT/kind/lanes/docker.sh"
STATE=$ROOT/.tools/context/${THREADYARD_TEST_CONTEXT//[^[:alnum:]]/_}
SOURCE_KUBECONFIG=${KUBECONFIG:-}
export KUBECONFIG=$STATE/kubeconfig
# The tag stays the same from one push to the next.
# shellcheck disable=SC2034
CHART_OPTIONS=(--set image.pullPolicy=Always)

cluster_lacks() {
  have docker || echo Docker
  clients_lack
}

cluster_alive() { [[ -e $STATE/ready && $(kubectl config current-context) == "$THREADYARD_TEST_CONTEXT" ]]; }

cluster_exec() { exec "$@"; }

cluster_up() {
  local config
  config=$(KUBECONFIG=$SOURCE_KUBECONFIG kubectl config view --minify --flatten --context "$THREADYARD_TEST_CONTEXT")
  [[ $THREADYARD_TEST_REGISTRY != localhost ]] ||
    fail "set THREADYARD_TEST_REGISTRY to a registry that you can push to and $THREADYARD_TEST_CONTEXT can pull from."
  mkdir -p "$STATE"
  (umask 077 && echo "$config" >"$KUBECONFIG")
  kubectl get --raw /readyz >/dev/null
  load_busybox
  touch "$STATE/ready"
}

# The cluster is not ours to remove.
cluster_down() {
  if cluster_alive; then helm uninstall threadyard --namespace threadyard-system --ignore-not-found; fi
  rm -rf "$STATE"
}

image_load() { docker push --quiet "$1"; }
