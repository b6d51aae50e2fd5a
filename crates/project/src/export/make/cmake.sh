# WORK LIBRARIES ALONE CMAKE -S SOURCE ARGUMENT...: builds a CMake project in WORK/build, gathers what it installs
# and its LIBRARIES in WORK/prefix, and lists the headers that it read in WORK/stamp.d. If it installs nothing and
# ALONE is true, all that it built is gathered.
set -e
work=$1 libraries=$2 alone=$3 cmake=$4 source=$6
shift 4
quietly() {
    if [ "$V" = 1 ]; then VERBOSE=1 "$@"; else "$@" > "$work/log" 2>&1 || { cat "$work/log"; false; }; fi
}
# CMake reads compilers and flags only when it starts afresh.
settings="$PWD|$CC|$CXX|$CUDACXX|$CUDAHOSTCXX|$CFLAGS|$CXXFLAGS|$CUDAFLAGS|$LDFLAGS|$cmake|$*"
[ "$settings" = "$(cat "$work/settings" 2> /dev/null)" ] || rm -rf "$work/build"
printf '%s\n' "$settings" > "$work/settings"
quietly "$cmake" "$@" -B "$work/build" -G 'Unix Makefiles'
quietly "$cmake" --build "$work/build"
rm -rf "$work/stage" "$work/prefix"
mkdir -p "$work/stage/gpukiln/out/lib"
quietly env "DESTDIR=$(cd "$work/stage" && pwd)" "$cmake" -P "$work/build/cmake_install.cmake"
mv "$work/stage/gpukiln/out" "$work/prefix"
rmdir "$work/stage/gpukiln"
cp -RP "$work/stage/." "$work/prefix"
for file in "$work"/prefix/*/pkgconfig/*.pc; do
    [ ! -f "$file" ] || { sed 's|/gpukiln/out|${pcfiledir}/../..|g' "$file" > "$work/pc" && mv "$work/pc" "$file"; }
done
if $alone && [ -z "$(find "$work/prefix" ! -type d)" ]; then
    find "$work/build" -name CMakeFiles -prune -o ! -type d -print | while read -r file; do
        case ${file##*/} in
            lib*.a | lib*.dylib | lib*.so | lib*.so.*) cp -P "$file" "$work/prefix/lib" ;;
            *.*) ;;
            *) [ ! -x "$file" ] || { mkdir -p "$work/prefix/bin" && cp -P "$file" "$work/prefix/bin"; } ;;
        esac
    done
fi
for name in $libraries; do
    for place in "$work/build" "$source/." ""; do
        [ -z "$(find "$work/prefix/lib" -maxdepth 1 -name "lib$name.*")" ] || continue 2
        [ -n "$place" ] || { echo "the CMake project in $source built no library $name" >&2; exit 1; }
        find "$place" -path '*/cmake/*/prefix' -prune -o -path "$source/./target" -prune -o -name "lib$name.*" -print |
            grep -E '[.](a|dylib|so[.0-9]*)$' | while read -r file; do cp -P "$file" "$work/prefix/lib"; done
    done
done
find "$work/build" -name '*.o.d' -exec cat {} + > "$work/stamp.read"
LC_ALL=C awk "$GPUKILN_DEPEND" "$work/stamp" rule only_absolute=1 "$work/stamp.read"
# Run paths lead to the folder of the project's own libraries.
mkdir -p "$work/../../lib"
ls "$work/prefix/lib" | grep -E '[.](dylib|so[.0-9]*)$' |
    while read -r file; do ln -sf "../cmake/${work##*/}/prefix/lib/$file" "$work/../../lib"; done
touch "$work/stamp"
