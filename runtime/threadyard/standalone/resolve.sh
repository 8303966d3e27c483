#!/bin/sh
# Print the absolute path of $1 with every link followed, whether or not it exists. BusyBox has no realpath -m.
# The dots keep a name's last newlines, which $(…) would drop.
rest=$1 links=0
case $rest in
/*) at= ;;
*) at=$(pwd -P && echo .) && at=${at%??} && at=${at%/} || exit ;;
esac
while [ -n "$rest" ]; do
  name=${rest%%/*}
  case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
  case $name in
  '' | .) ;;
  ..) at=${at%/*} ;;
  *)
    if [ -L "$at/$name" ]; then
      [ $((links += 1)) -le 40 ] || { echo 'Too many levels of symbolic links' >&2 && exit 1; }
      target=$(readlink -n "$at/$name" && echo .) || exit
      rest=${target%.}/$rest
      case $rest in /*) at= ;; esac
    else
      at=$at/$name
    fi
    ;;
  esac
done
printf %s "${at:-/}"
