# nvcc warns when it is given two host compilers, so the build's own choice stands alone.
has_host=''
for word do
    case $word in -ccbin | -ccbin=* | --compiler-bindir | --compiler-bindir=*) has_host=yes ;; esac
done
[ "$has_host" ] || set -- -ccbin @HOST_COMPILER@ "$@"

