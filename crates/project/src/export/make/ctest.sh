# PART SYSTEM NEEDS: runs each CTest test of the build in this folder as a test of its own.
ctest=$(sed -n 's/^CMAKE_CTEST_COMMAND:INTERNAL=//p' CMakeCache.txt)
listing=$("$ctest" -N) || exit
one='output=$("$0" --output-on-failure -I "$1,$1" 2>&1)
status=$?
printf "%s\n" "$output"
case $status$output in 0*"***Skipped"*) echo its runner skipped it; exit 77 ;; esac
exit $status'
printf '%s\n' "$listing" | sed -n -e '/(Disabled)$/d' -e 's/^ *Test  *.\([0-9]*\): /\1 /p' | {
    status=0
    while read -r number name; do
        sh -c "$GPUKILN_TEST" test "$1/$name" "$2" "$3" "" sh -c "$one" "$ctest" "$number" < /dev/null || status=1
    done
    exit $status
}
