#!/usr/bin/env bash
# needs.sh demo|test|lint|unit names, in one message and before any slow work, all that a make target lacks.
# As root on Debian it then installs what Debian has.
# shellcheck source=kind/settings.sh
source "$(dirname "$0")/../kind/settings.sh"
cd "$ROOT"
# shellcheck source=.ci/python.sh
source .ci/python.sh

target=${1:-}

# The places where tests/inspector/running.py looks.
have_browser() {
  have chromium || have google-chrome || have "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
}

# Each of these prints a line for each thing that is missing: its Debian package or a dash, and then what to say.
python_lacks() {
  { [[ -z ${PYTHON:-} ]] && is_usable_python .venv/bin/python; } || find_python >/dev/null || echo "- $(python_wanted)"
}

lint_lacks() {
  have git || echo "git Git"
  if [[ $(uname -m) != x86_64 ]]; then have shellcheck || have micromamba || echo "shellcheck ShellCheck"
  else micromamba_lacks lint | sed 's/^/- /'
  fi
  micromamba_lacks python-3.12 | sed 's/^/- /'
}

unit_lacks() {
  have git || echo "git Git"
  have curl || echo "curl curl"
  have jq || echo "jq jq"
  have perl || echo "perl Perl"
  have node || echo "nodejs Node.js"
  have npm || echo "npm npm, which comes with Node.js"
  if [[ -n ${CHROMIUM:-} ]]; then [[ -f $CHROMIUM && -x $CHROMIUM ]] || echo "- Chromium or Chrome, which is not at CHROMIUM=$CHROMIUM"
  else have_browser || echo "chromium Chromium or Chrome, on PATH or with its path in CHROMIUM"
  fi
  [[ $(uname -s) != Linux ]] || have busybox || echo "busybox-static BusyBox"
  have pgbouncer || echo "pgbouncer PgBouncer"
  # Given apt-get, promtool.sh unpacks it.
  have promtool || have apt-get || echo "- promtool, which comes with Prometheus"
  micromamba_lacks postgres | sed 's/^/- /'
}

lacks() {
  python_lacks
  case $target in
    lint) lint_lacks ;;
    unit) unit_lacks ;;
    test)
      lint_lacks
      unit_lacks
      may_skip_cluster || cluster_lacks | sed 's/^/- /'
      ;;
  esac
}

case $target in
  demo) without_cluster="the demo runs its commands on this machine" ;;
  test) without_cluster="the cluster tests are skipped" ;;
  lint | unit) without_cluster= ;;
  *) fail "usage: .ci/needs.sh demo|test|lint|unit" ;;
esac

# report NEEDED prints the message, and fails if anything is needed.
report() {
  local needed for_cluster=
  needed=$(cut -d ' ' -f 2- <<<"$1" | awk '!seen[$0]++')
  [[ -z $without_cluster ]] || for_cluster=$(cluster_lacks | awk 'NR == FNR {said[$0]; next} !($0 in said)' <(echo "$needed") -)
  [[ -z $needed ]] || printf 'error: make %s needs what follows. Install it, and run that again.\n%s\n' "$target" "$(listed "$needed")"
  [[ -z $for_cluster ]] || printf 'Without what follows there is no cluster, and %s.\n%s\n' "$without_cluster" "$(listed "$for_cluster")"
  [[ -z $needed ]]
} >&2

missing=$(lacks)
if [[ -n $missing ]] && is_root && have apt-get; then
  unpackaged=$(grep '^- ' <<<"$missing" || true)
  [[ -z $unpackaged ]] || report "$unpackaged"
  # What apt cannot install is named below.
  # shellcheck disable=SC2046
  .ci/apt.sh $(cut -d ' ' -f 1 <<<"$missing" | sort -u) || true
  missing=$(lacks)
fi
report "$missing"
