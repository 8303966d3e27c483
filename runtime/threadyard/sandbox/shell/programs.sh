# shellcheck shell=sh disable=SC2154,SC2034 # requests.sh and commands.sh set and read the other variables.
# Keep a program running between requests, and talk to it through named pipes.
# It is a job, as a command is, so it holds no shell open and ends with the sandbox's other processes.
#
# programs/NAME/job   the id of its job               in, out   its standard input and output
#               note  what its last user left         used      it has been used since the last look

# select_program NAME
# Fails if it has never been started.
select_program() {
    program=$scratch/programs/$1
    [ -f "$program/job" ] && read -r program_job <"$program/job" && select_job "$program_job"
}

# take_program NAME NEW_ID IDLE_SECONDS KEEP_BYTES COMMAND
# Replies with its last user's note. With no note, that user may have left it half-way, so it is started again.
take_program() {
    if select_program "$1" && [ -f "$program/note" ] && has_group && [ ! -e "$job.exit" ]; then
        read -r note <"$program/note"
        true >"$program/used" && rm "$program/note" && add_field "$note"
        return
    fi
    stop_program "$1"
    [ -d "$root" ] || fail "$root no longer exists" || return
    mkdir -p "$program" && mkfifo "$program/in" "$program/out" && true >"$program/used" || return
    select_job "$2" && reserve '' && echo "$2" >"$program/job" || return
    write_program "$3" "$5" >"$job.command" || return
    # Or the program would keep it waiting after this shell has gone.
    drop_spare
    # Opened both ways, so that the program never sees them close, and before the reply, so that its user finds it there.
    (run_program "$4" &) 6<>"$program/in" 7<>"$program/out" && add_field ''
}

# write_program IDLE_SECONDS COMMAND
# The watch for use is in the program's own group, and so can end it even if the scratch folder has been removed.
# shellcheck disable=SC2016 # The job's own shell expands the variable.
write_program() {
    printf '(while rm "$__used"; do sleep %d; done; kill -KILL 0) >/dev/null 2>&1 6>&- 7>&- &\n' "$1"
    printf 'unset __used; exec <&6 >&7 6>&- 7>&-; %s' "$2"
}

# run_program KEEP_BYTES
run_program() {
    leave_channel
    export __used="$program/used"
    seconds=2000000000 keep=$1
    launch 8>>"$job.out" 5>>"$job.err"
    # Its children would hold the pipes open. Not `stop`, which would make the folder of a removed sandbox again.
    has_group && kill -KILL "-$group"
}

# tell_program NAME LINE
# shellcheck disable=SC2094 # Unless a pipe is first opened both ways, opening it waits for a program that has ended.
tell_program() {
    select_program "$1" || return
    # A program that has ended is found out by `hear_program`.
    (exec 3<>"$program/in" 4>"$program/in" 3>&- && printf '%s\n' "$2" >&4) 2>/dev/null
    return 0
}

# hear_program NAME BYTES
# Waits for output. Replies with none once the program has ended.
# shellcheck disable=SC2094 # As above.
hear_program() {
    select_program "$1" || return
    next_field
    (exec 3<>"$program/out" <"$program/out" 3>&- && exec dd bs="$2" count=1) 2>/dev/null
}

# leave_program NAME NOTE
leave_program() {
    select_program "$1" && true >"$program/used" && echo "$2" >"$program/note"
}

# why_program_ended NAME
# Replies with the end of its standard error, and its exit code.
why_program_ended() {
    select_program "$1" || return
    next_field
    tail -c 1000 "$job.err" 2>/dev/null
    add_number "$job.exit"
}

# stop_program NAME
stop_program() {
    select_program "$1" && stop "$id" 137
    rm -rf "$program"
}
