# WORK LIBRARIES ALONE PREFIX CMAKE -S SOURCE ARGUMENT...: builds a CMake project in WORK/build, gathers what it
# installs in PREFIX and its LIBRARIES in WORK/prefix, and lists the headers that it read in WORK/stamp.d. If it
# installs nothing and ALONE is true, all that it built is gathered.
set -e
work=$1 libraries=$2 alone=$3 given_prefix=$4 cmake=$5 source=$7
shift 5
quietly() {
    if [ "$V" = 1 ]; then VERBOSE=1 "$@"; else "$@" > "$work/log" 2>&1 || { cat "$work/log"; false; }; fi
}
# CMake hands a compiler's flags to make as they are.
for_make() { printf '%s\n' "$1" | sed 's/[$]/$$/g'; }
CFLAGS=$(for_make "$CFLAGS") CXXFLAGS=$(for_make "$CXXFLAGS") CUDAFLAGS=$(for_make "$CUDAFLAGS")
# CMake reads compilers and flags only when it starts afresh.
settings="$PWD|$CC|$CXX|$CUDACXX|$CUDAHOSTCXX|$CFLAGS|$CXXFLAGS|$CUDAFLAGS|$LDFLAGS|$cmake|$*"
[ "$settings" = "$(cat "$work/settings" 2> /dev/null)" ] || rm -rf "$work/build"
printf '%s\n' "$settings" > "$work/settings"
printf '%s\n' "$GPUKILN_KEEP" 'gpukiln_keep(CMAKE_C_FLAGS " " "$ENV{CFLAGS}")' \
    'gpukiln_keep(CMAKE_CXX_FLAGS " " "$ENV{CXXFLAGS}")' 'gpukiln_keep(CMAKE_CUDA_FLAGS " " "$ENV{CUDAFLAGS}")' \
    'foreach(kind EXE SHARED MODULE)' 'gpukiln_keep(CMAKE_${kind}_LINKER_FLAGS " " "$ENV{LDFLAGS}")' \
    'endforeach()' > "$work/next.cmake"
cmp -s "$work/next.cmake" "$work/toolchain.cmake" || cp "$work/next.cmake" "$work/toolchain.cmake"
quietly "$cmake" "-DCMAKE_TOOLCHAIN_FILE=$(cd "$work" && pwd)/toolchain.cmake" "-DCMAKE_INSTALL_PREFIX=$given_prefix" \
    "$@" -B "$work/build" -G 'Unix Makefiles'
quietly "$cmake" --build "$work/build"
rm -rf "$work/stage" "$work/prefix"
prefix=$(sed -n 's/^CMAKE_INSTALL_PREFIX:[A-Z]*=//p' "$work/build/CMakeCache.txt")
mkdir -p "$work/stage$prefix/lib"
quietly env "DESTDIR=$(cd "$work/stage" && pwd)" "$cmake" -P "$work/build/cmake_install.cmake"
mv "$work/stage${prefix%/}" "$work/prefix"
mkdir -p "$work/stage"
find "$work/stage/." -depth -type d -exec rmdir {} + 2> /dev/null || true
cp -RP "$work/stage/." "$work/prefix"
# Its users find it here before it is installed.
for file in "$work"/prefix/*/pkgconfig/*.pc; do
    [ ! -f "$file" ] || { FIXED=${prefix%/} awk '{
        start = index($0, "=" ENVIRON["FIXED"])
        rest = substr($0, start + 1 + length(ENVIRON["FIXED"]))
        print start && /^[A-Za-z_]*=/ && rest ~ /^(\/|$)/ ? substr($0, 1, start) "${pcfiledir}/../.." rest : $0
    }' "$file" > "$work/pc" && mv "$work/pc" "$file"; }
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
printf '%s\n' "$given_prefix" > "$work/given-prefix"
touch "$work/stamp"
