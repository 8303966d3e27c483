# shellcheck shell=sh disable=SC2154 # requests.sh and commands.sh set the other variables.
# End a command at its timeout, with no help from the runtime or from the shell that started it.
#
# A timer is a `sleep`, and most commands end long before they need one. So they share a watchdog, which sleeps once,
# starts a timer for each command that is still running, and ends. The next command starts another.
#
# watchdog     its process id, when it wakes, and the boot. Empty once it has woken
# jobs/ID.due  when the command's time is up, and the boot          .timer  its timer's process id
#
# Times are hundredths of a second since the machine started, the only clock that a builtin can read.

own_timer=''

# Fails if the watchdog could wake too late for this command, or there can be none.
leave_to_watchdog() {
    [ "$watchdog_seconds" -gt 0 ] && [ "${seconds%.*}" -gt "$watchdog_seconds" ] && read_clock || return
    # Rounded up, as the clock is rounded down.
    hundredths "$seconds" && echo "$((now + hundredths + 2)) $boot" >"$job.due" || return
    # .due is written before the watchdog's file is read, and it does the reverse, so one always sees the other.
    has_watchdog || (start_watchdog)
}

start_watchdog() {
    (leave_shell && run_watchdog) &
    echo "$! $((now + watchdog_seconds * 100)) $boot" >"$scratch/watchdog"
}

has_watchdog() {
    [ -f "$scratch/watchdog" ] && read -r watchdog wakes watchdog_boot <"$scratch/watchdog" &&
        [ "$watchdog_boot" = "$boot" ] && [ "$now" -lt "$wakes" ] && kill -0 "$watchdog"
}

run_watchdog() {
    # If someone kills the sleep, the timers only start sooner.
    LC_ALL=C sleep "$watchdog_seconds"
    true >"$scratch/watchdog"
    untimed=''
    for file in "$scratch"/jobs/*.due; do
        job=${file%.due}
        [ -e "$job.exit" ] || [ -s "$job.timer" ] || untimed="$untimed${job##*/} "
    done
    trap 'poll_clock $untimed' EXIT
    for id in $untimed; do
        (start_late_timer) || return
        untimed=${untimed#* }
    done
}

start_late_timer() {
    job=$scratch/jobs/$id
    read_due || return 0
    left=$((due > now ? due - now : 0))
    seconds=$((left / 100)).$((left / 10 % 10))$((left % 10))
    start_timer
    # .timer is written before .exit is read, and `supervise` does the reverse.
    [ ! -e "$job.exit" ] || cancel_timer
}

start_timer() {
    (leave_shell && run_timer) &
    own_timer=$!
    echo "$!" >"$job.timer"
}

# The process that started a timer can end it even if the scratch folder has been removed.
cancel_timer() {
    timer=$own_timer
    [ "$timer" ] || { [ -f "$job.timer" ] && read -r timer <"$job.timer" && [ "$timer" -gt 1 ]; } || return
    kill "$timer"
    true >"$job.timer"
}

run_timer() {
    trap 'trap - EXIT; kill -KILL $!; exit' TERM
    trap 'trap - TERM; poll_clock "$id"' EXIT
    # A sleep that someone killed is not a timeout.
    while LC_ALL=C sleep "$seconds" & do
        wait "$!" && break
        [ "$?" -gt 128 ] || return
    done
    trap - EXIT
    [ -e "$job.exit" ] || stop "$id" 124
}

# poll_clock ID...
# Times commands with builtins alone, since one may have used up the sandbox's processes, as a fork bomb does.
# It is called from a trap, because a shell that cannot fork exits.
poll_clock() {
    # After a failed fork, bash gives the next command a wrong status.
    true
    while [ "$#" -gt 0 ]; do
        id=$1 job=$scratch/jobs/$1
        shift
        { [ ! -e "$job.exit" ] && read_due; } || continue
        if [ "$now" -lt "$due" ]; then set -- "$@" "$id"; else stop "$id" 124; fi
    done
}

read_due() {
    [ -f "$job.due" ] && read -r due job_boot <"$job.due" && [ "$job_boot" = "$boot" ] && read_clock
}

read_clock() {
    read -r now _ </proc/uptime && hundredths "$now" && now=$hundredths
}

# hundredths SECONDS
# Fails unless there are two decimals or more. The 1 keeps 08 from being read as octal.
hundredths() {
    case $1 in *[!0-9.]*) return 1 ;; [0-9]*.[0-9][0-9]*) ;; *) return 1 ;; esac
    decimals=${1#*.}
    hundredths=$((${1%.*} * 100 + 1${decimals%"${decimals#??}"} - 100))
}
