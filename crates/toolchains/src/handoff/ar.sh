#!/bin/sh
# Written by gpukiln: a target's archiver, which keeps times and owners out of an archive.

case " $* " in *' -u '* | *' -U '*) exec @COMMAND@ "$@" ;; esac
case $1 in '' | --* | -X* | @* | *U*) exec @COMMAND@ "$@" ;; esac
# `u` compares the times that are then not there, and only saves some work.
key=$1
case $key in *u*) key=${key%%u*}${key#*u} ;; esac
shift
exec @COMMAND@ "${key}D" "$@"
