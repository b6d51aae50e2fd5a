# Clang compiles this target's CUDA sources, and must be told where the toolkit is.
is_cuda='' names_archs='' previous=''
for word do
    case $previous/$word in
    -x/cu | -x/cuda | */-xcu | */-xcuda) is_cuda=yes ;;
    -[oIDU]/* | -M[FTQ]/* | */-[DUIo]*) ;;
    *.cu) is_cuda=yes ;;
    */--cuda-gpu-arch=* | */--offload-arch=*) names_archs=yes ;;
    esac
    previous=$word
done
if [ "$is_cuda" ]; then
    if [ @FORCES@ ] || [ ! "$names_archs" ]; then
        for word do
            shift
            case $word in --cuda-gpu-arch=* | --offload-arch=*) ;; *) set -- "$@" "$word" ;; esac
        done
        set -- @ARCHS@ "$@"
    fi
    set -- @CUDA@ "$@"
fi

