# These architectures take the place of the build's own.
form=all has_lto='' compiles='' previous=''
for word do
    shift
    case $previous in
    -arch | -code | -gencode | --gpu-architecture | --gpu-code | --generate-code)
        case $word in *lto_*) has_lto=yes ;; esac
        ;;
    -o | -Xcompiler | -Xlinker | -Xptxas | -Xnvlink | -Xcicc | -Xcudafe | -Xfatbin | --*-options) set -- "$@" "$word" ;;
    *)
        case $word in
        -ptx | --ptx | -E | --preprocess | -cuda | --cuda | -optix-ir | --optix-ir) form=ptx ;;
        -cubin | --cubin) form=cubin ;;
        -c | --compile | -dc | --device-c) compiles=yes ;;
        -dlto | --dlink-time-opt) has_lto=flag ;;
        esac
        case $word in
        -arch | -code | -gencode | --gpu-architecture | --gpu-code | --generate-code) ;;
        -arch=* | -code=* | -gencode=* | --gpu-architecture=* | --gpu-code=* | --generate-code=*)
            case $word in *lto_*) has_lto=yes ;; esac
            ;;
        -dlto | --dlink-time-opt) ;;
        *) set -- "$@" "$word" ;;
        esac
        ;;
    esac
    previous=$word
done
# PTX and a cubin have room for one architecture, and the oldest runs on most GPUs.
case $form/$has_lto/$compiles in
ptx/*) set -- @PTX@ "$@" ;;
cubin/*) set -- @CUBIN@ "$@" ;;
*/?*/yes) set -- @LTO@ "$@" ;;
*/flag/*) set -- -dlto @ALL@ "$@" ;;
*) set -- @ALL@ "$@" ;;
esac

