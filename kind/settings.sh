# shellcheck shell=bash
# Sourced by every script here: where things are, and which lane provides the cluster.
# A lane defines cluster_lacks, cluster_alive, cluster_up, cluster_down, cluster_exec, image_build, image_load,
# load_postgres_image and images_remove. The first prints a line for each thing that a person has to install.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH=$ROOT/.venv/bin:$ROOT/.tools/cluster/bin:$ROOT/.tools/lint/bin:$ROOT/.tools/prometheus/usr/bin:$PATH:/usr/sbin:/sbin
export LANGSMITH_TRACING=false LANGCHAIN_TRACING_V2=false
export THREADYARD_TEST_REGISTRY=${THREADYARD_TEST_REGISTRY:-localhost}

# The exit status for "this machine cannot have a cluster", as opposed to a cluster that broke.
readonly UNAVAILABLE=69

say() { echo "==> $*" >&2; }
fail() { echo "error: $*" >&2; exit 1; }
unavailable() { echo "No cluster can be had here: $*" >&2; exit $UNAVAILABLE; }
have() { command -v "$1" >/dev/null; }
is_root() { [[ $(id -u) == 0 ]]; }
listed() { echo "  - ${1//$'\n'/$'\n'  - }"; }

readonly MICROMAMBA="micromamba, from your package manager (brew install micromamba) or by the Mamba project's installation guide"

# micromamba_lacks NAME prints a line if micromamba is missing and has yet to fill .tools/NAME.
micromamba_lacks() { have micromamba || [[ -e $ROOT/.tools/$1/packages ]] || echo "$MICROMAMBA"; }

clients_lack() {
  have kubectl || echo kubectl
  have helm || echo Helm
}

kind_lacks() {
  docker info >/dev/null 2>&1 || echo "A running Docker engine${1:+, since $1}"
  have kind || echo "kind 0.32 or later"
  clients_lack
}

require_cluster_programs() {
  local missing
  missing=$(cluster_lacks)
  [[ -z $missing ]] || unavailable "it needs what follows."$'\n'"$(listed "$missing")"
}

may_skip_cluster() { [[ ${CI:-} != true ]] || [[ $LANE == native && $(uname -m) != x86_64 ]]; }

# Waits up to two minutes for a command to succeed.
until_ok() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.2
  done
}

# Holds a lock on a folder, on descriptor 9, until the script ends. Stock macOS has no flock and goes without.
lock() {
  mkdir -p "$1"
  exec 9<"$1"
  if have flock; then flock 9; fi
}

# conda_install NAME PACKAGE... installs the packages into .tools/NAME, unless they are there.
conda_install() {
  local prefix=$ROOT/.tools/$1
  shift
  [[ $(cat "$prefix/packages" 2>/dev/null) != "$*" ]] || return 0
  have micromamba || { echo "Installing $* needs $MICROMAMBA." >&2; return 1; }
  say "Installing $*"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return
  echo "$*" >"$prefix/packages"
}

# mitmproxy and Aegra need a newer Python than we do.
install_python_312() { conda_install python-3.12 python=3.12 pip; }

install_postgres() { conda_install postgres postgresql=17 pgvector; }

choose_lane() {
  if [[ -n ${THREADYARD_TEST_CONTEXT:-} ]]; then echo context
  elif [[ -n ${THREADYARD_TEST_LANE:-} ]]; then echo "$THREADYARD_TEST_LANE"
  elif docker info >/dev/null 2>&1; then echo kind
  else echo native
  fi
}

LANE=$(choose_lane)
[[ -f $ROOT/kind/lanes/$LANE.sh ]] || fail "THREADYARD_TEST_LANE is '$LANE'. Set it to kind or native, or unset it."
# shellcheck source=kind/lanes/native.sh
source "$ROOT/kind/lanes/$LANE.sh"
