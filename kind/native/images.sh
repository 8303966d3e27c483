# shellcheck shell=bash
# Images for the native node. No registry is needed: the bases are made from this machine's own packages.

buildah() { command buildah --root "$IMAGES/storage" --runroot "$IMAGES/run" "$@"; }

# image_from_folder NAME FOLDER CONFIG-OPTION...
image_from_folder() {
  local container
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$2" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "${@:3}" "$container"
  buildah commit --quiet --rm "$container" "$1" >/dev/null
  rm -rf "$2"
}

image_exists() { buildah inspect --type image "$1" >/dev/null 2>&1; }

busybox_folder() {
  local folder applet
  folder=$(mktemp -d)
  mkdir -m 755 "$folder/bin" "$folder/etc"
  mkdir -m 1777 "$folder/tmp"
  cp /bin/busybox "$folder/bin/"
  for applet in $(busybox --list); do [[ $applet == busybox ]] || ln -s busybox "$folder/bin/$applet"; done
  echo "$folder"
}

load_node_images() {
  local folder name
  # shellcheck disable=SC2016
  local reap='["sh", "-c", "trap \"exit 0\" TERM INT; while :; do sleep 2147483647 & wait $!; done"]'
  image_exists localhost/pause:1 || image_from_folder localhost/pause:1 "$(busybox_folder)" --cmd "$reap" --user 65535
  image_exists localhost/busybox:1 || image_from_folder localhost/busybox:1 "$(busybox_folder)" --cmd "$reap"
  image_exists localhost/coredns:1 || {
    folder=$(mktemp -d)
    cp "$ROOT/.tools/cluster/bin/coredns" "$folder/"
    image_from_folder localhost/coredns:1 "$folder"
  }
  for name in pause busybox coredns; do image_load "localhost/$name:1"; done
  touch "$STATE/images-loaded"
}

# Stands in for python:3.12-slim: Debian with its own Python.
build_python_base() {
  say "Making a Debian base image with Python"
  mmdebstrap --quiet --variant=essential --include=python3,python3-venv,python-is-python3,ca-certificates \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' bookworm "$IMAGES/python.tar"
  image_from_folder localhost/python:debian "$IMAGES/python.tar" --cmd python3 --env LANG=C.UTF-8
}

# Stands in for the default sandbox image, under its name: the same with pip, Git and curl, and as there no user 1000.
load_default_sandbox_image() {
  if ! image_exists "$1"; then
    say "Making a Debian image with Python, pip and Git"
    # shellcheck disable=SC2016 # mmdebstrap gives its hook the root.
    mmdebstrap --quiet --variant=essential --include=python3-pip,python-is-python3,git,curl \
      --customize-hook='rm "$1"/usr/lib/python3*/EXTERNALLY-MANAGED' \
      --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' bookworm "$IMAGES/sandbox.tar"
    image_from_folder "$1" "$IMAGES/sandbox.tar" --cmd python3 --env LANG=C.UTF-8
  fi
  ctr images list --quiet | grep -x "$1" >/dev/null || image_load "$1"
}

# Stands in for python:3.12-slim where Debian's Python is too old. conda's programs know their own folder.
build_python_312_base() {
  local container prefix=$ROOT/.tools/python-3.12
  install_python_312
  container=$(buildah from localhost/python:debian)
  buildah add --quiet "$container" "$prefix" "$(realpath "$prefix")"
  buildah config --env "PATH=$(realpath "$prefix")/bin:/usr/bin:/bin" --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
  buildah commit --quiet --rm "$container" localhost/python:3.12 >/dev/null
}

# image_build NAME DOCKERFILE [CONTEXT BASE]
image_build() {
  local default=docker.io/library/python:3.12 base=localhost/python:debian
  mkdir -p "$IMAGES"
  if grep -qx "FROM $default" "$2"; then load_default_sandbox_image $default; fi
  image_exists localhost/python:debian || build_python_base
  if [[ $2 == egress/Dockerfile ]]; then
    base=localhost/python:3.12
    image_exists $base || build_python_312_base
  fi
  # pip reaches its index as this machine does, trusting the same authorities.
  buildah build --quiet --layers --isolation chroot --pull-never --build-arg "BASE=${4:-$base}" \
    --volume /etc/ssl/certs:/etc/ssl/certs:ro --tag "$1" --file "$2" "${3:-$ROOT}" >/dev/null
}

# Stands in for pgvector/pgvector. conda's programs know their own folder, so it keeps its path.
load_postgres_image() {
  local container image=localhost/threadyard-postgres:dev prefix=$ROOT/.tools/postgres
  if ! image_exists $image; then
    install_postgres
    container=$(buildah from localhost/python:debian)
    buildah add --quiet "$container" "$prefix" "$prefix"
    buildah config --env "PATH=$prefix/bin:/usr/bin:/bin" "$container"
    buildah commit --quiet --rm "$container" $image >/dev/null
  fi
  ctr images list --quiet | grep -x $image >/dev/null || image_load $image
}

image_id() { buildah images --quiet --no-trunc "$1"; }

image_load() {
  local archive=$IMAGES/load.$$.tar
  buildah push --quiet "$1" "docker-archive:$archive:$1"
  ctr images import "$archive" >/dev/null
  rm "$archive"
}

images_remove() {
  [[ -e $HOME_FOLDER ]] || return 0
  # The storage driver keeps its folder mounted on itself.
  if mountpoint --quiet "$IMAGES/storage/overlay"; then umount --recursive "$IMAGES/storage/overlay"; fi
  rm -rf --one-file-system "$HOME_FOLDER"
}
