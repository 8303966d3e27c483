# shellcheck shell=sh disable=SC2012,SC2016,SC2030,SC2031,SC2034,SC2329
# The shell functions of an earlier release, to play its replica during a rollout. Never edit this.
exec 9>&2 2>/dev/null
request() {
    nonce=$1 last_fields='' fence_token=''
    shift
    printf '%s<' "$nonce"
    "$@" 2>&1
    printf '%s%s>%03d' "$last_fields" "$nonce" "$?"
}
next_field() {
    printf '%s|' "$nonce"
}
add_field() {
    last_fields="$last_fields$nonce|$1"
}
fail() {
    next_field
    printf %s "$1"
    return 1
}
hello() {
    cd -P "$1" || return
    root=$PWD scratch=$2
    if [ ! -d "$2" ] && { [ -d "$5/claims" ] || ! make_scratch 2>/dev/null; }; then scratch=$5; fi
    make_scratch || return
    [ -e "$5" ] || ln -s "$scratch" "$5" 2>/dev/null
    choose_programs || return
    [ "$6" = 0 ] || name_user
    true >"$scratch/claims/$4"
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
make_scratch() {
    set -- "$scratch/claims" "$scratch/jobs" "$scratch/drafts"
    { [ -d "$1" ] && [ -d "$2" ] && [ -d "$3" ]; } || mkdir -p "$@"
}
choose_programs() {
    for program in cat cp cut dd find head ls mkdir mv readlink rm sleep tail wc; do
        command -v "$program" >/dev/null || fail "there is no $program on its PATH" || return
    done
    prelude='echo "$$ $PPID $2" >"$1.pid" && [ ! -e "$1.stop" ] || exit; '
    if command -v bash >/dev/null; then
        interpreter=bash prelude=$prelude'__command=$(<"$1.command"); set --; eval "$__command"'
    else
        interpreter=sh prelude=$prelude'__command=$1.command; set --; . "$__command"'
    fi
    if command -v setsid >/dev/null; then
        exec_in_new_group() { exec setsid "$@"; }
    elif command -v perl >/dev/null; then
        exec_in_new_group() { exec perl -e 'setpgrp; exec @ARGV' "$@"; }
    else
        fail "there is no setsid on its PATH"
    fi
}
select_job() {
    id=$1 job=$scratch/jobs/$1
    make_scratch
}
reserve() {
    set -C
    printf %s "$1" 2>/dev/null >"$scratch/claims/$id"
    reserved=$?
    set +C
    return "$reserved"
}
run() {
    select_job "$1" || return
    seconds=$2 keep=$3
    [ -d "$root" ] || fail "$root no longer exists" || return
    if reserve ''; then
        printf %s "$4" >"$job.command" && echo "$seconds" >"$job.limit" || return
        launch
    elif [ ! -e "$scratch/claims/$id" ]; then
        fail "$scratch is full or read-only"
        return
    fi
    report "$1" || return
    case $id in *0) (leave_channel && sweep &) ;; esac
}
run_again() {
    [ -e "$scratch/claims/$1" ] || fail "the record of its commands was removed" || return
    shift
    run "$@"
}
leave_channel() {
    exec </dev/null >/dev/null 2>&1 9>&-
}
launch() {
    {
        exec 3>&1
        leave_channel
        supervise | record "$job.err"
    } | record "$job.out"
}
supervise() {
    exec 4>&1 >/dev/null
    (exec 3>&- 4>&- && watch_clock) &
    (
        exec >&3 2>&4 3>&- 4>&-
        [ -z "$HOME" ] || export PATH="$PATH:$HOME/.local/bin"
        cd "$root" && exec_in_new_group "$interpreter" -c "$prelude" "$interpreter" "$job" "$boot"
    )
    code=$?
    [ -f "$job.stop" ] && read -r code <"$job.stop"
    has_group || true >"$job.pid"
    echo "$code" >"$job.exit"
    kill "$!"
    end_mark >&3
    end_mark >&4
}
end_mark() {
    printf '[end %s]' "$id"
}
watch_clock() {
    trap 'kill -KILL $!; exit' TERM
    while LC_ALL=C sleep "$seconds" & do
        wait "$!" && break
        [ "$?" -gt 128 ] || return
    done
    [ -e "$job.exit" ] || stop "$id" 124
}
record() {
    exec 5<&0 3>&-
    leave_channel
    pump "$1" <&5 &
}
pump() {
    cut=0 last_round=
    until [ "$last_round" ]; do
        [ -e "$job.exit" ] && last_round=yes
        counts=$(LC_ALL=C dd bs=16384 count=32 2>&1 >>"$1") || exec cat
        counts=${counts%% records in*}
        counts=${counts##*[!0-9+]}
        [ $((${counts%+*} + ${counts#*+})) -eq 32 ] || return
        [ -e "$job.exit" ] && continue
        size=$(wc -c <"$1")
        if [ $((size)) -gt $((2 * keep)) ]; then
            { head -c "$keep" "$1" && tail -c "$keep" "$1"; } >"$1.new" || exec cat
            cut=$((cut + size - 2 * keep))
            echo "$cut" >"$1.cut"
            mv -f "$1.new" "$1" || exec cat
        fi
    done
    end_mark >>"$1"
    exec cat
}
read_pids() {
    [ -f "$job.pid" ] && read -r group supervisor job_boot <"$job.pid" && [ "$job_boot" = "$boot" ] &&
        [ "$group" -gt 1 ]
} 2>/dev/null
has_group() {
    read_pids && kill -0 "-$group" 2>/dev/null
}
stop() {
    select_job "$1" || return
    reserve fenced && return
    [ -e "$job.stop" ] || [ -e "$job.exit" ] || echo "$2" >"$job.stop"
    has_group || return 0
    [ -e "$job.exit" ] && kill -0 "$group" 2>/dev/null && return
    kill -KILL "-$group" 2>/dev/null
    return 0
}
stop_all() {
    for file in "$scratch"/jobs/*.pid; do
        file=${file##*/}
        [ -s "$scratch/jobs/$file" ] && stop "${file%.pid}" 137
    done
    return 0
}
report() {
    select_job "$1" || return
    state=starting
    if read_pids; then
        state=lost
        kill -0 "$supervisor" 2>/dev/null && state=running
    fi
    if reserve fenced || [ -s "$scratch/claims/$id" ]; then
        add_field unknown
    elif [ -s "$job.exit" ]; then
        send_streams
        add_field 'done'
        add_number "$job.exit"
        add_number "$job.out.cut"
        add_number "$job.err.cut"
    else
        add_field "$state"
        add_number "$job.limit"
    fi
    return 0
}
send_streams() {
    out=$job.out err=$job.err
    [ -f "$out" ] || out=/dev/null
    [ -f "$err" ] || err=/dev/null
    next_field
    LC_ALL=C cat "$out" - "$err" 2>/dev/null <<END
$nonce|
END
}
add_number() {
    [ -f "$1" ] && read -r number <"$1" || number=
    add_field "$number"
} 2>/dev/null
sweep() {
    cd "$scratch/jobs" || return
    ls -t -- *.exit | tail -n +65 | while read -r file; do
        job=./${file%.exit}
        has_group && continue
        echo swept >"../claims/$job"
        rm -f "$job".*
    done
    find "$scratch/claims" -type f -mtime +7 -exec rm -f {} +
}
name_user() {
    if [ -z "$USER" ]; then USER=$(id -un 2>/dev/null) || USER=sandbox; fi
    export USER LOGNAME="${LOGNAME:-$USER}"
    export GIT_CONFIG_SYSTEM="${GIT_CONFIG_SYSTEM:-$scratch/gitconfig}" EMAIL="${EMAIL:-sandbox@localhost}"
    [ -s "$scratch/gitconfig" ] ||
        printf '[user]\nname = Sandbox\n[safe]\ndirectory = %s\n[include]\npath = /etc/gitconfig\n' "$root" >"$scratch/gitconfig"
}
oom_kill() {
    select_job "$1" || return
    if [ -f "$2/memory.events" ]; then
        set -- "$2/memory.events" "$2/memory.max"
    else
        set -- "$2/memory/memory.oom_control" "$2/memory/memory.limit_in_bytes"
    fi
    kills=0 reported=0
    while read -r counter count; do
        [ "$counter" != oom_kill ] || kills=$count
    done <"$1"
    [ ! -f "$scratch/oom-$boot" ] || read -r reported <"$scratch/oom-$boot"
    echo "$kills" >"$scratch/oom-$boot"
    if [ "$kills" -gt "$reported" ] && [ ! -e "$job.stop" ]; then cat "$2" >"$job.oom"; fi
    add_number "$job.oom"
}
