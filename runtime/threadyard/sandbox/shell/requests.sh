# shellcheck shell=sh
# Frame the requests to a sandbox's shell, and its replies.
# Sent to a new shell with the other .sh files. From then on, each line of its input is one call of `request`.

# Held open on 9, because containerd closes a process's input as soon as either of its outputs is closed.
exec 9>&2 2>/dev/null

# request NONCE FUNCTION ARGUMENT...
# The reply is NONCE< FIELD NONCE| FIELD ... NONCE> STATUS. After a failure the last field is the reason.
request() {
    # shellcheck disable=SC2034 # fence.sh reads the token.
    nonce=$1 last_fields='' fence_token=''
    shift
    printf '%s<' "$nonce"
    "$@" 2>&1
    printf '%s%s>%03d' "$last_fields" "$nonce" "$?"
}

# ping NONCE
# An empty reply, in one write.
ping() {
    printf '%s<%s>000' "$1" "$1"
}

next_field() {
    printf '%s|' "$nonce"
}

# add_field TEXT
# Sent in one write with the end of the reply, after any field that `next_field` began.
add_field() {
    last_fields="$last_fields$nonce|$1"
}

fail() {
    next_field
    printf %s "$1"
    return 1
}

# hello WORKSPACE SCRATCH INSTANCE WITNESS EARLIER_SCRATCH IN_CONTAINER WATCHDOG_SECONDS
# Replies with the workspace's canonical path, this boot, and the boot that first went by the name INSTANCE.
hello() {
    cd -P "$1" || return
    root=$PWD scratch=$2
    # An earlier release may have commands running in its own folder, or a container in which ours cannot be made.
    if [ ! -d "$2" ] && { [ -d "$5/claims" ] || ! make_scratch 2>/dev/null; }; then scratch=$5; fi
    make_scratch || return
    # During a rollout, its replicas must use the same folder.
    [ -e "$5" ] || ln -s "$scratch" "$5" 2>/dev/null
    choose_programs || return
    [ "$6" = 0 ] || name_user
    # shellcheck disable=SC2034 # timeouts.sh reads it.
    watchdog_seconds=$7
    # It lies among the reservations, so that whatever removes them removes it.
    true >"$scratch/claims/$4"
    # A process id means something only within one boot of the machine, and of the container.
    if [ -r /proc/1/stat ]; then
        read -r stat </proc/1/stat
        read -r boot </proc/sys/kernel/random/boot_id
        boot=$boot-$(echo "${stat##*) }" | cut -d ' ' -f 20)
    else
        boot=$(sysctl -n kern.bootsessionuuid 2>/dev/null)
    fi
    first_boot=$boot
    if [ -f "$scratch/$3" ] && [ -s "$scratch/$3" ]; then
        read -r first_boot <"$scratch/$3"
    elif [ ! -e "$scratch/$3" ]; then
        echo "$boot" >"$scratch/$3"
    fi
    add_field "$root"
    add_field "$boot"
    add_field "$first_boot"
}
