# CMake looks for what links Clang's device code below the folder that nvcc calls TOP, where conda's
# toolkit does not have it.
function(gpukiln_device_link variable access)
  if(access STREQUAL "READ_ACCESS")
    get_property(value GLOBAL PROPERTY gpukiln_${variable})
    set(${variable} "${value}" PARENT_SCOPE)
  endif()
endfunction()
