#!/usr/bin/env bash
# `make push`: builds the images, pushes them, and prints the command that installs them. docs/guides/operating/install.md lists the variables.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() { echo "error: $*" >&2; exit 1; }

# Each takes TAG FOLDER [BUILD-OPTION...], and leaves the digest in $scratch/digest.
push_with_docker() {
  docker buildx build "${options[@]}" "${@:3}" --tag "$repository:$1" --push --metadata-file "$scratch/metadata" "$2"
  sed -n 's/.*"containerimage\.digest": *"\([^"]*\)".*/\1/p' "$scratch/metadata" >"$scratch/digest"
}

push_with_buildah() {
  # Building into a list adds to it, so each run needs its own.
  local list=localhost/threadyard-push:$$.$RANDOM status=0
  buildah build --layers "${options[@]}" "${@:3}" --manifest "$list" "$2" || return
  local push=(buildah manifest push --all) target=docker://$repository:$1
  # Given --digestfile, buildah 1.28 hides a failure and leaves the file empty. A second try without it shows the cause.
  "${push[@]}" --digestfile "$scratch/digest" "$list" "$target" &&
    { [[ -s $scratch/digest ]] || "${push[@]}" "$list" "$target"; } || status=$?
  buildah manifest rm "$list" >/dev/null
  return $status
}

choose_builder() {
  if docker info >/dev/null 2>&1; then echo docker
  elif command -v buildah >/dev/null; then echo buildah
  else fail "no Docker engine answers, and buildah is not installed. Start Docker, or install buildah."
  fi
}

[[ -n ${REGISTRY:-} ]] || fail "REGISTRY is not set. Name one that your cluster pulls from: make push REGISTRY=registry.example.com/team"
repository=${REGISTRY%/}/threadyard
[[ $repository =~ ^[a-z0-9][a-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)+$ ]] ||
  fail "REGISTRY is '$REGISTRY'. Give a host and an optional path, in lower case and with no scheme: registry.example.com/team"
# A new tag each time, since some registries refuse to move one and others delete an image that has lost its own.
tag=${TAG:-$(sed -n 's/^appVersion: //p' charts/threadyard/Chart.yaml)-$(date -u +%Y%m%d%H%M%S)}
[[ $tag =~ ^[A-Za-z0-9_][A-Za-z0-9._-]{0,120}$ ]] || fail "TAG is '$tag'. Use up to 121 letters, digits, _, . and -."
options=(--platform "${PLATFORMS:-linux/amd64}")
builder=${BUILDER:-$(choose_builder)}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[[ $builder == docker || $builder == buildah ]] || fail "BUILDER is '$builder'. Set it to docker or buildah, or unset it."

push() {
  : >"$scratch/digest"
  "push_with_$builder" "$@" >&2
  [[ $(cat "$scratch/digest") == sha256:* ]] || fail "$builder reported no digest for $repository:$1. Check that the registry has it."
}

push "$tag" . ${BASE:+--build-arg "BASE=$BASE"}
digest=$(cat "$scratch/digest")
# Not BASE, which may have a Python that is too old for the proxy.
push "$tag-egress" egress ${EGRESS_BASE:+--build-arg "BASE=$EGRESS_BASE"}
egress_digest=$(cat "$scratch/digest")

printf '\nPushed %s. Install it, adding --values if you have any:\n\n' "$repository:$tag" >&2
echo "helm upgrade --install threadyard charts/threadyard --namespace threadyard-system --create-namespace" \
  "--set image.repository=$repository --set image.digest=$digest --set image.egressDigest=$egress_digest --wait"
