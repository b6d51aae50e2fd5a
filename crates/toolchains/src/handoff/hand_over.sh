# gpukiln caches and schedules the compile. Where it is gone, the compiler still works.
client=${GPUKILN_CLIENT-@CLIENT@}
[ -x "$client" ] && GPUKILN_SCRIPT=1 exec "$client" launch -- @COMMAND@ "$@"
exec @COMMAND@ "$@"
