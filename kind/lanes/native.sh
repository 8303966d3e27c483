# shellcheck shell=bash
# The native lane: a real one-node Kubernetes with no Docker, no registry and no route out.
# It lives in private namespaces, so ending its first process ends all of it.
# shellcheck source=kind/native/settings.sh
source "$ROOT/kind/native/settings.sh"
# shellcheck source=kind/native/cgroups.sh
source "$ROOT/kind/native/cgroups.sh"
# shellcheck source=kind/native/images.sh
source "$ROOT/kind/native/images.sh"

# Prints why this machine cannot be the node, if it cannot.
obstacle() {
  if [[ $(uname -sm) != "Linux x86_64" ]]; then echo "there is no kubelet build for $(uname -sm)"
  elif ! have apt-get; then echo "the native node needs Debian or a derivative of it"
  elif ! is_root; then echo "the native node needs root"
  elif ! unshare --net --mount --pid --fork true 2>/dev/null; then echo "the native node's namespaces cannot be made"
  fi
}

# Where there can be no native node, the way out is the kind lane.
cluster_lacks() {
  local reason
  reason=$(obstacle)
  if [[ -z $reason ]]; then micromamba_lacks cluster
  elif docker info >/dev/null 2>&1; then echo "THREADYARD_TEST_LANE=kind, since $reason"
  else kind_lacks "$reason"
  fi
}

install_programs() {
  "$ROOT/kind/native/packages.sh" || unavailable "the native node's system programs could not be installed."
  conda_install cluster kubernetes-{server,node,client}=1.34.3 kubernetes-helm=4.2.0 \
    etcd=3.4.16 runc=1.4.1 cni-plugins=1.3.0 coredns=1.8.4 || unavailable "Kubernetes could not be installed."
}

cluster_alive() { node_pid >/dev/null && [[ -e $STATE/ready ]]; }

# Only the network namespace: the command keeps the caller's files and process ids.
cluster_exec() { exec nsenter --target "$(node_pid)" --net "$@"; }

cluster_up() {
  install_programs
  lock "$HOME_FOLDER"
  if cluster_alive; then return; fi
  say "Starting a native Kubernetes node"
  remove_node
  mkdir -m 700 "$STATE"
  setsid unshare --net --mount --pid --uts --ipc --fork --mount-proc "$ROOT/kind/native/boot.sh" \
    >"$STATE/boot.log" 2>&1 </dev/null 9<&- &
  local parent=$!
  until pgrep --parent $parent --full native/boot.sh >"$STATE/pid"; do still_booting $parent; done
  until [[ -S $CONTAINERD_ADDRESS ]]; do still_booting $parent; done
  load_node_images
  until [[ -e $STATE/ready ]]; do still_booting $parent; done
}

still_booting() {
  kill -0 "$1" 2>/dev/null || fail "the node did not start. Its logs are in $STATE. $(tail -n 20 "$STATE/boot.log")"
  sleep 0.1
}

cluster_down() {
  [[ -e $HOME_FOLDER ]] || return 0
  lock "$HOME_FOLDER"
  remove_node
  rmdir /var/lib/{kubelet,cni} 2>/dev/null || true # the node's mount points, unless something else fills them
}

# Also clears what a node that was killed left behind.
remove_node() {
  local pid
  if pid=$(node_pid); then
    kill -KILL "$pid"
    until_ok test ! -e "/proc/$pid/ns/net"
  fi
  until_ok cgroups_remove
  rm -rf --one-file-system "$STATE"
}
