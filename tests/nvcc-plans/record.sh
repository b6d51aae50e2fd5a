#!/bin/sh
# Records the plans of one CUDA release, which crates/compilers/src/nvcc/tests.rs splits.
#   record.sh CUDA_PREFIX HOST_PREFIX HOST_COMPILER > RELEASE.txt
set -eu
cuda=$1 host=$2 compiler=$3
two="-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]"
lto="-gencode arch=compute_80,code=lto_80 -gencode arch=compute_90,code=[lto_90,sm_90]"
source=__gpukiln_source.cu
objects="__gpukiln_0_.o __gpukiln_1_.a"

record() {
    name=$1
    shift
    echo "== $name: $*"
    env -i PATH=/usr/bin:/bin "$cuda/bin/nvcc" -ccbin "$host/bin/$compiler" \
        --dryrun --keep --keep-dir __gpukiln_keep "$@" -o __gpukiln_output 2>&1 |
        sed -e "s|$cuda|/cuda|g" -e "s|$host|/host|g" -e "s|$compiler|c++|g" -e 's/ *$//'
}

set -f
record plain $two -gencode arch=compute_86,code=sm_86 -O3 -c $source
record ptx-only -gencode arch=compute_80,code=compute_80 -c $source
record one-for-two -gencode arch=compute_80,code=[sm_80,sm_86] -c $source
record debug -gencode arch=compute_80,code=sm_80 -g -G -c $source
record separable $two -dc $source
record lto $lto -dc $source
record ptx -arch=compute_80 -lineinfo -ptx $source
record cubin -arch=sm_80 -cubin $source
record fatbin $two -fatbin $source
record link $two -dlink $objects
record lto-link -arch=sm_80 -dlto -dlink $objects
# From 12.9, ptxas checks such PTX and has no output.
if "$cuda/bin/nvcc" --list-gpu-arch | grep -q compute_100; then
    record ptx-only-100 -gencode arch=compute_100,code=compute_100 -c $source
fi
