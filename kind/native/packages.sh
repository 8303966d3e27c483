#!/usr/bin/env bash
# Installs the Debian packages that the native node needs, where they are missing.
set -euo pipefail

exec "$(dirname "$0")/../../.ci/apt.sh" \
  buildah busybox-static conntrack containerd curl iproute2 iptables mmdebstrap nftables openssl procps
