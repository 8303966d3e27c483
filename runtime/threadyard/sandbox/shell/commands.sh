# shellcheck shell=sh disable=SC2154 # root, scratch, boot and nonce are set in requests.sh.
# Start, watch and stop commands in a sandbox.
# Every process started on the way of a short command shows in its latency, so builtins do what they can.
# So does every write to the channel, which wakes each proxy on the way to the runtime.
#
# claims/ID        the reservation of a used key. Unless it is empty, it says why there is no job
# jobs/ID.command  the text          .limit  the timeout        .pid   process group, supervisor and boot
#        .out .err the output        .*.cut  bytes left out     .stop  the exit code of a forced end
#        .exit     the exit code
#
# A replica of an earlier release reads and writes the same files, so their names and contents stay as they are.

make_scratch() {
    set -- "$scratch/claims" "$scratch/jobs" "$scratch/drafts"
    { [ -d "$1" ] && [ -d "$2" ] && [ -d "$3" ]; } || mkdir -p "$@"
}

# shellcheck disable=SC2016,SC2329 # The command's own shell expands the prelude, and `supervise` calls the function.
choose_programs() {
    for program in cat cp cut dd find head ls mkdir mv readlink rm sleep tail wc; do
        command -v "$program" >/dev/null || fail "there is no $program on its PATH" || return
    done
    # The id is written before .stop is read, and `stop` does the reverse, so one of them always sees the other.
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

# reserve TEXT
# Succeeds once for each id, whoever asks: with noclobber the file is opened with O_EXCL, and no process is needed.
reserve() {
    set -C
    printf %s "$1" 2>/dev/null >"$scratch/claims/$id"
    reserved=$?
    set +C
    return "$reserved"
}

# run ID SECONDS KEEP_BYTES COMMAND
run() {
    select_job "$1" || return
    seconds=$2 keep=$3
    [ -d "$root" ] || fail "$root no longer exists" || return
    if reserve ''; then
        printf %s "$4" >"$job.command" && echo "$seconds" >"$job.limit" || return
        run_in_spare || run_here || return
        report_short || report "$1" || return
    elif [ -e "$scratch/claims/$id" ]; then
        report "$1" || return
    else
        fail "$scratch is full or read-only"
        return
    fi
    # One id in sixteen.
    case $id in *0) (leave_shell && sweep &) ;; esac
}

run_here() {
    { launch; await_short "$job"; } 8>>"$job.out" 5>>"$job.err"
}

# run_again WITNESS ID SECONDS KEEP_BYTES COMMAND
# For a request that may not have arrived. An unreserved key proves that only if no reservation was removed since.
run_again() {
    [ -e "$scratch/claims/$1" ] || fail "the record of its commands was removed" || return
    shift
    run "$@"
}

leave_channel() {
    exec </dev/null >/dev/null 2>&1 9>&-
}

# For a process that has no part in a command's input or output.
leave_shell() {
    leave_channel
    exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&-
}

# Returns when the command has ended. Nothing in here holds the channel, so all of it outlives this shell.
# The command has no `&` among its ancestors, which would make it ignore SIGINT.
# The caller opens .out on 8, and .err on 5.
launch() {
    {
        exec 3>&1 8>&-
        leave_channel
        supervise | record err 5
    } | record out 8
}

supervise() {
    exec 4>&1 >/dev/null 5>&-
    is_spare || leave_to_watchdog || start_timer
    (
        exec >&3 2>&4 3>&- 4>&-
        # Where `pip install --user` puts programs. Last, so that no file in the workspace replaces an allowed command.
        [ -z "$HOME" ] || export PATH="$PATH:$HOME/.local/bin"
        cd "$root" && exec_in_new_group "$interpreter" -c "$prelude" "$interpreter" "$job" "$boot"
    )
    code=$?
    learn_job || return
    [ -f "$job.stop" ] && read -r code <"$job.stop"
    has_group || true >"$job.pid"
    echo "$code" >"$job.exit"
    cancel_timer
    # A background process may hold the pipes open for good, so a mark ends the output.
    end_mark >&3
    end_mark >&4
}

end_mark() {
    printf '[end %s]\n' "$id"
}

# record STREAM DESCRIPTOR
record() {
    exec 4<&0 3>&-
    leave_channel
    exec 3>&"$2" 5>&- 8>&-
    pump "$1" <&4 4<&- &
}

# Copies its input to the file on 3, cutting out the middle as it grows. Of the usual tools only dd writes what it has read
# at once and stops at a bound. One round moves at most 512 KiB, and always more than a pipe held when it began.
pump() {
    cut=0 last_round=
    until [ "$last_round" ]; do
        [ -e "$job.exit" ] && last_round=yes
        counts=$(LC_ALL=C dd bs=16384 count=32 2>&1 >&3) || {
            # What kills a spare's dd must not cost a later command its output.
            [ "$?" -gt 128 ] && ! learn_job && continue
            exec cat
        }
        # After any warning comes "WHOLE+PARTIAL records in". Fewer than were asked for means that the input ended.
        counts=${counts%% records in*}
        counts=${counts##*[!0-9+]}
        [ $((${counts%+*} + ${counts#*+})) -eq 32 ] || return
        learn_job && name_output
        [ -e "$job.exit" ] && continue
        file=$job.$1
        size=$(wc -c <"$file")
        if [ $((size)) -gt $((2 * keep)) ]; then
            { head -c "$keep" "$file" && tail -c "$keep" "$file"; } >"$file.new" || exec cat
            cut=$((cut + size - 2 * keep))
            # Before the move: output.sh relies on this order.
            echo "$cut" >"$file.cut"
            { mv -f "$file.new" "$file" && command exec 3>>"$file"; } || exec cat
        fi
    done
    end_mark >&3
    # A background process must neither block nor get SIGPIPE.
    exec cat
}

read_pids() {
    [ -f "$job.pid" ] && read -r group supervisor job_boot <"$job.pid" && [ "$job_boot" = "$boot" ] &&
        [ "$group" -gt 1 ]
} 2>/dev/null

has_group() {
    read_pids && kill -0 "-$group" 2>/dev/null
}

# stop ID EXIT_CODE
stop() {
    select_job "$1" || return
    reserve fenced && return
    [ -e "$job.stop" ] || [ -e "$job.exit" ] || echo "$2" >"$job.stop"
    has_group || return 0
    # The leader of a finished command is dead, so a process with its id belongs to someone else.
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

# report ID
# Replies with `unknown`, `lost`, `starting`, `running` SECONDS, or OUT ERR `done` CODE OUT_CUT ERR_CUT.
report() {
    select_job "$1" || return
    # Asked before .exit is, since a supervisor writes that and then ends.
    state=starting
    if read_pids; then
        state=lost
        kill -0 "$supervisor" 2>/dev/null && state=running
    fi
    if reserve fenced || [ -s "$scratch/claims/$id" ]; then
        add_field unknown
    elif [ -s "$job.exit" ]; then
        name_output
        send_streams
        add_field 'done'
        add_number "$job.exit"
        # Read after the streams: once those hold their end marks, nothing more is cut.
        add_number "$job.out.cut"
        add_number "$job.err.cut"
    else
        add_field "$state"
        add_number "$job.limit"
    fi
    return 0
}

# One process for both. The newline that comes with the separator begins the second field.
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

# Keeps the 64 newest results. Reservations stay for a week, so that their keys stay used.
sweep() {
    cd "$scratch/jobs" || return
    # shellcheck disable=SC2012 # The names are hexadecimal.
    ls -t -- *.exit | tail -n +65 | {
        set --
        while [ "$#" -lt 1000 ] && read -r file; do
            job=./${file%.exit}
            has_group && continue
            echo swept >"../claims/$job"
            set -- "$@" "$job".*
            ! find_spare || set -- "$@" "$its_spare".*
        done
        [ "$#" -eq 0 ] || rm -f "$@"
    }
    find "$scratch/claims" -type f -mtime +7 -exec rm -f {} +
}
