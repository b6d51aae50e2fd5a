#!/bin/sh
# Written by gpukiln: a target's compiler, with its fixes and dependencies.

# A launcher such as ccache looks for the compiler on PATH, and must not find this script again.
here=${0%/*}
case $PATH in *"$here:"*) PATH=${PATH%%"$here:"*}${PATH#*"$here:"} ;; esac

# Linker flags would turn a question, such as `-v`, into a link.
has_input='' stops_early='' has_openmp='' previous=''
for word do
    case $previous in
    -x) case $word in *-header) stops_early=yes ;; esac ;;
    -o | -I | -L | -D | -U | -MF | -MT | -MQ | -include | -isystem | -isysroot | -arch | -target | -X*) ;;
    *)
        case $word in
        -c | -S | -E | -M | -MM | -r | -fsyntax-only | -print-* | --version) stops_early=yes ;;
        -fopenmp) has_openmp=yes ;;
        -?* | *.h | *.hh | *.hpp) ;;
        *) has_input=yes ;;
        esac
        ;;
    esac
    previous=$word
done

# Apple's compiler spells OpenMP differently, and does not link its runtime.
if [ "$has_openmp" ]; then
    previous=''
    for word do
        shift
        case $previous/$word in
        -X*) set -- "$@" "$word" ;;
        */-fopenmp) set -- "$@" @OPENMP@ ;;
        *) set -- "$@" "$word" ;;
        esac
        previous=$word
    done
fi

if [ "$has_input" ] && [ ! "$stops_early" ]; then
    [ "$has_openmp" ] && set -- "$@" @RUNTIME@
    set -- @LEADING@ "$@" @LINK@
fi

