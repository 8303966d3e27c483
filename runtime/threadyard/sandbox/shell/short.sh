# shellcheck shell=sh disable=SC2154 # job and id are set in commands.sh.
# Report a command's output with builtins, and in one write, if it is short text. Anything else is left to cat.
# It needs Linux, whose /proc tells a descriptor's position.

# await_short PATH_START
# Call it after `launch`, with 8 and 5 still open. The pumps write to those, so their positions are the sizes.
# If the output is short text, sets `is_short`, `out_text` and `err_text`.
await_short() {
    is_short=''
    for _ in 1 2 3 4 5 6 7 8; do
        is_small 8 && is_small 5 || return 0
        read_texts "$1"
        [ "$?" -eq 2 ] || return 0
        # Lets dd run. Nobody may wait for it, since a background process can keep it going.
        (:)
    done
}

# `read` takes a system call for each byte, so past 2 KiB cat is faster.
is_small() {
    read -r _ position <"/proc/self/fdinfo/$1" && [ "$position" -le 2048 ]
} 2>/dev/null

read_texts() {
    read_text "$1.out" && out_text=$text && read_text "$1.err" && err_text=$text is_short=yes
}

# read_text FILE
# Sets `text` to the file up to its end mark, and returns 2 if that has yet to come.
# `read` drops NUL, which leaves the text shorter than what was read.
read_text() {
    [ -f "$1" ] || return 1
    text=''
    {
        while IFS= read -r line <&4; do
            text="$text$line
"
            case $line in *"[end $id]")
                read -r _ position </proc/self/fdinfo/4 && [ "$position" -eq "${#text}" ] || return 1
                return 0
                ;;
            esac
        done
        return 2
    } 4<"$1"
} 2>/dev/null

# As `report`, for the command that this shell has just run.
report_short() {
    [ "$is_short" ] && [ -s "$job.exit" ] || return
    add_field "$out_text"
    add_field "
$err_text"
    add_field 'done'
    add_number "$job.exit"
    add_field ''
    add_field ''
}
