# shellcheck shell=sh disable=SC2154,SC2034 # requests.sh and commands.sh set and read the other variables.
# Start the next command's processes ahead of it, since starting them takes most of a short command's time.
#
# A spare is all that `launch` starts, with the command's own shell waiting to read a job's id. It serves one command,
# and ends unused when the open shell does. That shell writes the id to 5, and reads from 8 that the command has ended.
#
# jobs/spare-NAME.out .err  the output, until it is moved or copied to the job's own files
#                .job       the id of the job, once it has one
# jobs/ID.spare             the NAME of the spare that ran it

spare=''

# start_spare NAME KEEP_BYTES
# Not a request: it has no reply. If it fails, the next command starts its own processes.
start_spare() {
    # bash would read BASH_ENV now, and miss a change to it. And `detach` needs a /proc that has our own ids.
    [ -z "$spare$BASH_ENV" ] && read -r pid _ </proc/self/stat && [ "$pid" = "$$" ] || return
    # A here-document is a pipe in most shells, and /proc opens its other end. So the image needs no mkfifo.
    {
        [ -p /proc/self/fd/6 ] && [ -p /proc/self/fd/7 ] && read -r _ <&6 && read -r _ <&7 || return
        command exec 5<>/proc/self/fd/6 8</proc/self/fd/7 || return
        spare=$1 keep=$2 output=$scratch/jobs/spare-$1
        true >"$output.out" && true >"$output.err" && detach run_spare
    } 6<<END 7<<END
bash makes no pipe
END
for an empty one
END
}

# As `&`, which would make the command ignore SIGINT. The child kills the parent that this shell is waiting for.
detach() {
    (
        read -r parent _ </proc/self/stat && (kill -KILL "$parent" && "$@")
        exit
    )
}

run_spare() {
    leave_channel
    exec 5>&- 8>&- 7>/proc/self/fd/7
    job=$output
    exec 8>>"$job.out" 5>>"$job.err"
    wait_for_job
    launch
    # The open shell may have gone.
    trap '' PIPE
    if ! learn_job; then
        echo >&7
        exec rm -f "$output".*
    fi
    await_short "$output"
    [ "$is_short" ] || name_output
    echo "$is_short" >&7
    # A replica of an earlier release looks only in the job's own files.
    set -C
    [ -z "$is_short" ] || { printf %s "$out_text" >"$job.out" && printf %s "$err_text" >"$job.err"; } || name_output
}

# Has the command's own shell read a job's id first, and then become as one that had just started.
# shellcheck disable=SC2016 # That shell expands it.
wait_for_job() {
    [ "$interpreter" != bash ] || prelude='SECONDS=0; '$prelude
    prelude='exec 6<&- 7>&-; set -- "${1%/*}/$__id" "$2"; unset __id; '$prelude
    prelude='read -r __id <&6 && [ "$__id" ] && echo "$__id" >"$1.job" && cd "$PWD" || exit; '$prelude
}

# Returns when the command has ended. Fails only if the command has not started, and never will.
run_in_spare() {
    [ "$spare" ] || return
    output=$scratch/jobs/spare-$spare
    # Its files are gone if the scratch folder was removed while it waited.
    if [ ! -f "$output.out" ] || [ ! -f "$output.err" ] || ! echo "$spare" >"$job.spare"; then
        drop_spare
        return 1
    fi
    leave_to_watchdog || (start_timer)
    echo "$id" >&5
    read -r was_short <&8
    # If the id is still in the pipe, the spare had died. Taking it out is what makes a second start safe.
    echo >&5
    read -r unread <&5
    drop_spare
    if [ "$unread" = "$id" ]; then
        cancel_timer
        true >"$job.spare"
        return 1
    fi
    is_short=''
    [ -z "$was_short" ] || read_texts "$output"
    return 0
}

drop_spare() {
    exec 5>&- 8>&-
    spare=
}

is_spare() {
    case ${job##*/} in spare-*) ;; *) false ;; esac
}

# In a spare's processes, switches to the job that it was given. Fails if it has had none.
learn_job() {
    is_spare || return 0
    [ -f "$job.job" ] && read -r id <"$job.job" && job=$scratch/jobs/$id
}

# Sets `its_spare` to the start of the paths of the spare that ran the job. Fails if none did.
find_spare() {
    [ -f "$job.spare" ] && read -r its_spare <"$job.spare" || return
    case $its_spare in '' | *[!0-9a-f]*) return 1 ;; esac
    its_spare=$scratch/jobs/spare-$its_spare
}

# Moves a spare's output to the job's own files. Whoever needs them first does it, so a short command starts no mv.
name_output() {
    find_spare && [ -s "$its_spare.job" ] || return 0
    for stream in out err; do
        [ ! -f "$its_spare.$stream" ] || LC_ALL=C mv -f "$its_spare.$stream" "$job.$stream"
    done
    return 0
} 2>/dev/null
