# shellcheck shell=bash
# The kind lane: kind v0.32.0 or later, with Calico to enforce NetworkPolicy.
# shellcheck source=kind/lanes/docker.sh
source "$ROOT/kind/lanes/docker.sh"
STATE=$ROOT/.tools/kind
export KUBECONFIG=$STATE/kubeconfig

cluster_lacks() { kind_lacks; }

cluster_alive() { [[ -e $STATE/ready ]] && kind get clusters 2>/dev/null | grep -x threadyard >/dev/null; }

cluster_exec() { exec "$@"; }

cluster_up() {
  if cluster_alive; then return; fi
  cluster_down
  mkdir -p "$STATE"
  kind create cluster --name threadyard --config "$ROOT/kind/cluster.yaml" --kubeconfig "$KUBECONFIG" \
    --image "kindest/node:v${THREADYARD_TEST_KUBERNETES:-1.36.1}"
  kubectl create --filename https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/calico.yaml
  kubectl --namespace kube-system rollout status daemonset/calico-node --timeout 5m
  kubectl --namespace kube-system rollout status deployment/coredns --timeout 5m
  load_busybox
  touch "$STATE/ready"
}

cluster_down() {
  if have kind; then kind delete cluster --name threadyard --kubeconfig "$KUBECONFIG"; fi
  rm -rf "$STATE"
}

image_load() { kind load docker-image --name threadyard "$1"; }
