#!/bin/sh
# Written by gpukiln: a target's nvcc, with its host compiler and its fixes.

# nvcc warns when it is given two host compilers, so the build's own choice stands alone.
for word do
    case $word in
    -ccbin | -ccbin=* | --compiler-bindir | --compiler-bindir=*) exec @COMMAND@ "$@" ;;
    esac
done
exec @COMMAND@ -ccbin @HOST_COMPILER@ "$@"
