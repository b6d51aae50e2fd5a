# NAME SYSTEM NEEDS SECONDS COMMAND...: runs a test, if this machine has what it needs.
name=$1 system=$2 needs=$3 seconds=$4
shift 4
report() { printf '%12s %s\n' "$1" "$name$2"; exit "$3"; }
case "$(uname -s) $(uname -m)" in
    $system) ;;
    *)
        case $GPUKILN_EMULATOR in
            '') report Built ": it is for $system, and cannot run here" 0 ;;
            env) ;;
            *) head -c 4 "$1" | grep -q ELF || report Built ": a script cannot start programs for $system" 0 ;;
        esac
        [ -z "$needs" ] || report Skipped ": it needs $needs, which an emulated program cannot reach" 0
        name="$name, emulated"
        eval "set -- $GPUKILN_EMULATOR \"\$@\"" ;;
esac
for need in $needs; do
    case $need in
        cuda) nvidia-smi -L > /dev/null 2>&1 || report Skipped ": it needs a CUDA device" 0 ;;
        hip) [ -r /dev/kfd ] || report Skipped ": it needs a HIP device" 0 ;;
        opencl)
            ls /etc/OpenCL/vendors/*.icd > /dev/null 2>&1 &&
                export OCL_ICD_VENDORS="${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}"
            [ "$(uname -s)" = Darwin ] || [ -n "$OCL_ICD_VENDORS$OCL_ICD_FILENAMES" ] ||
                report Skipped ": it needs an OpenCL driver" 0 ;;
        *) command -v "$need" > /dev/null || report Skipped ": it needs $need" 0 ;;
    esac
done
[ -n "$seconds" ] && command -v timeout > /dev/null && set -- timeout "$seconds" "$@"
output=$("$@" 2>&1)
status=$?
[ $status = 0 ] && report Passed "" 0
[ $status = 77 ] && report Skipped ": $(printf '%s\n' "$output" | tail -n 1)" 0
printf '%s\n' "$output"
report Failed ": it ended with status $status" 1
