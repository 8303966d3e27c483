#!/usr/bin/env bash
# The native node's first process: isolates itself, starts every component, and restarts any that ends.
export THREADYARD_TEST_LANE=native
unset THREADYARD_TEST_CONTEXT
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../settings.sh"
# shellcheck source=kind/native/configure.sh
source "$ROOT/kind/native/configure.sh"

isolate_network() {
  hostname node
  ip link set lo up
  ip link add node0 type bridge
  ip address add "$NODE_IP/24" dev node0
  ip link set node0 up
  # Service addresses need some route before they are translated. With no default route, all else fails at once.
  ip route add "$SERVICE_CIDR" dev node0
  sysctl -qw net.ipv4.ip_forward=1
}

isolate_files() {
  local setting copy folder
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  mount -t sysfs sysfs /sys
  cgroups_mount "$1"
  # The kubelet would set these for the whole machine; it gets private copies instead.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${setting%=*} ]] || continue
    copy=$(mktemp -p /run)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
  for folder in /var/lib/kubelet /var/lib/cni /var/log; do
    mkdir -p $folder "$STATE$folder"
    mount --bind "$STATE$folder" $folder
  done
}

# supervise NAME COMMAND... keeps a component running, with its log and process id under NAME.
supervise() {
  local name=$1
  shift
  while :; do
    "$@" >>"$name.log" 2>&1 &
    echo $! >"$name.pid"
    wait $! || true
    sleep 1
  done &
}

start_api_server() {
  supervise etcd etcd --data-dir /run/etcd
  supervise kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range "$SERVICE_CIDR" --authorization-mode RBAC --token-auth-file pki/tokens.csv \
    --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file pki/accounts.key \
    --service-account-signing-key-file pki/accounts.key --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate pki/kubelet-client.crt --kubelet-client-key pki/kubelet-client.key \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement --allow-privileged
  until_ok kubectl get --raw /readyz
}

start_the_rest() {
  local unthrottled=(--kubeconfig "$KUBECONFIG" --leader-elect=false --kube-api-qps 500 --kube-api-burst 1000)
  kubectl apply --filename "$ROOT/kind/native/addons.yaml"
  supervise kube-controller-manager kube-controller-manager "${unthrottled[@]}" \
    --service-account-private-key-file pki/accounts.key --root-ca-file pki/ca.crt --flex-volume-plugin-dir /run/flex
  # The scheduler can try a Pod just before its cache has the Pod's volume, and by default not again for five minutes.
  # See https://github.com/kubernetes/kubernetes/issues/93552.
  supervise kube-scheduler kube-scheduler "${unthrottled[@]}" --pod-max-in-unschedulable-pods-duration 5s
  supervise kube-proxy kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$POD_CIDR" --proxy-mode nftables \
    --oom-score-adj 0 --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  supervise standins env PYTHONPATH="$ROOT" python -m kind.standins "$STATE" "https://$NODE_IP:6443"
  until_ok test -e images-loaded
  supervise kubelet kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip "$NODE_IP" --volume-plugin-dir /run/flex
  until_ok kubectl --namespace kube-system wait --for condition=Available deployment/coredns --timeout 5s
}

main() {
  if (($# == 0)); then
    cgroups_enter
    exec unshare --cgroup "$0" "$(stat -fc %T /sys/fs/cgroup)"
  fi
  cd "$STATE"
  isolate_network
  isolate_files "$1"
  configure
  # Nearly every component is written in Go, and processor time is scarcer here than memory.
  export GOGC=300
  supervise containerd containerd --config containerd.toml
  start_api_server
  start_the_rest
  touch ready
  wait
}

main "$@"
