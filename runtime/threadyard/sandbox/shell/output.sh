# shellcheck shell=sh disable=SC2154 # scratch is set in requests.sh.
# Read a running command's output from the files that commands.sh writes. Nothing here changes their content.
# An offset counts every byte that the command has printed to a stream, those that were cut out of its file too.

# await_output ID OUT_OFFSET ERR_OFFSET MOST_BYTES PAUSE LOOKS
# Replies with STREAM OFFSET BYTES for each stream that has more, as soon as one has. Replies with `ended` once the
# command has, and with nothing after so many looks.
await_output() {
    job=$scratch/jobs/$1 looks=$6 last_look='' found_output=''
    while [ "$looks" -gt 0 ] && [ ! -e "$job.exit" ]; do
        name_output
        # One process for both files, and unlike BusyBox's wc it does not read them.
        look=$(ls -lni "$job.out" "$job.err")
        if [ "$look" != "$last_look" ]; then
            send_unread stdout "$job.out" "$2" "$4"
            send_unread stderr "$job.err" "$3" "$4"
            [ -z "$found_output" ] || return 0
        fi
        last_look=$look looks=$((looks - 1))
        LC_ALL=C sleep "$5"
    done
    [ ! -e "$job.exit" ] || add_field ended
} 2>/dev/null

# send_unread STREAM FILE OFFSET MOST_BYTES
# Sends at most the last MOST_BYTES, which lie after any cut.
# shellcheck disable=SC2094 # The file is only read.
send_unread() {
    # The pump writes FILE.new, then the count, and then moves FILE.new. So a count belongs to the open file if there
    # was no FILE.new after it was read, and it is still the same.
    [ -f "$2" ] && read_cut "$2" && [ ! -e "$2.new" ] || return
    earlier_cut=$cut
    {
        read_cut "$2" && [ "$cut" = "$earlier_cut" ] && size=$(wc -c <&7) || return
        # The end mark is written after .exit, so it is not within this size.
        [ ! -e "$job.exit" ] || return
        unread=$((size + cut - $3))
        [ "$unread" -gt 0 ] || return
        [ "$unread" -le "$4" ] || unread=$4
        found_output=yes
        next_field && printf %s "$1"
        next_field && printf %s "$((size + cut - unread))"
        next_field && tail -c "+$((size - unread + 1))" <&6 | head -c "$unread"
    } 6<"$2" 7<"$2"
}

# Fails while the count is being written.
read_cut() {
    cut=0
    [ ! -f "$1.cut" ] || read -r cut <"$1.cut" || return
    case $cut in '' | *[!0-9]*) return 1 ;; esac
}
