#!/bin/sh
# The agent of every side of every benchmark. It writes done.txt and prints one of the streams beside it.
if [ "$1" = --version ]; then
  echo "2.1.358 (Claude Code)"
  exit
fi
read -r _prompt
read -r streams delay <"${0%/*}/settings"
[ "$delay" = 0 ] || sleep "$delay"
echo finished >done.txt
# A sandboxed agent cannot tell one repeat of a task from the next, so it draws its stream.
read -r draw </proc/sys/kernel/random/uuid
exec cat "${0%/*}/streams/$((0x${draw%%-*} % streams))"
