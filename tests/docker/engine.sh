# shellcheck shell=bash
# A Docker engine of the tests' own. Source this after kind/settings.sh.

can_have_engine() { is_root && have apt-get; }

# with_engine COMMAND... runs a command in a private network, beside an engine that has the image busybox:test.
# The engine is unpacked rather than installed, so that no service starts and the cluster lane stays as it was.
with_engine() (
  local engine=$ROOT/.tools/docker
  "$ROOT/kind/native/packages.sh"
  if [[ ! -x $engine/usr/sbin/dockerd ]]; then
    mkdir -p "$engine"
    (cd "$engine" && apt-get -qq -o APT::Sandbox::User=root download docker.io && dpkg --extract docker.io*.deb . && rm docker.io*.deb)
  fi
  THREADYARD_TEST_ENGINE=$(mktemp -d)
  export THREADYARD_TEST_ENGINE
  trap 'rm -rf --one-file-system "$THREADYARD_TEST_ENGINE"' EXIT
  export ROOT
  export -f start_engine until_ok fail
  # shellcheck disable=SC2016 # The inner shell expands its own arguments.
  unshare --net --mount --pid --fork --kill-child --mount-proc bash -euo pipefail \
    -c 'start_engine "$1"; "${@:2}"; exit' bash "$THREADYARD_TEST_ENGINE" "$@"
)

# start_engine FOLDER is only for with_engine, whose namespaces keep the mount and the engine from the rest of the machine.
start_engine() {
  local engine=$ROOT/.tools/docker state=$1
  export PATH=$engine/usr/bin:$engine/usr/sbin:$ROOT/.venv/bin:/usr/sbin:/usr/bin:/sbin:/bin DOCKER_HOST=unix://$state/docker.sock
  mount -t tmpfs tmpfs /run
  ip link set lo up
  echo {} >"$state/daemon.json"
  dockerd --config-file "$state/daemon.json" --host "$DOCKER_HOST" --data-root "$state/data" --iptables=false >"$state/log" 2>&1 &
  until_ok docker info
  mkdir -p "$state/image/bin"
  cp /bin/busybox "$state/image/bin/"
  chroot "$state/image" /bin/busybox --install -s /bin
  tar -C "$state/image" -c . | docker import - busybox:test >/dev/null
}
