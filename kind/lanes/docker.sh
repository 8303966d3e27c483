# shellcheck shell=bash
# Images for the lanes that build with Docker.

# image_build NAME DOCKERFILE [CONTEXT BASE]
image_build() { docker build --quiet --tag "$1" --file "$2" ${4:+--build-arg "BASE=$4"} "${3:-$ROOT}" >/dev/null; }

image_id() { docker image inspect --format '{{.Id}}' "$1"; }

load_busybox() {
  image_build "$THREADYARD_TEST_REGISTRY/busybox:1" "$ROOT/kind/images/busybox.Dockerfile"
  image_load "$THREADYARD_TEST_REGISTRY/busybox:1"
}

load_postgres_image() {
  image_build "$THREADYARD_TEST_REGISTRY/threadyard-postgres:dev" "$ROOT/kind/images/postgres.Dockerfile"
  image_load "$THREADYARD_TEST_REGISTRY/threadyard-postgres:dev"
}

images_remove() { docker image rm --force "$THREADYARD_TEST_REGISTRY"/{threadyard{,-sandbox,-research,-deep-agent,-postgres,-walk}:dev,threadyard:dev-egress,busybox:1}; }
