names_archs=''
for word do
    case $word in
    -arch* | -code* | -gencode* | --gpu-* | --generate-code* | -optf* | --options-file*) names_archs=yes ;;
    esac
done
if [ ! "$names_archs" ]; then
