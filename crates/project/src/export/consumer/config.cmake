# find_package(@NAME@) reads this. It finds the libraries from its own place.

get_filename_component(_gpukiln_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(_gpukiln_include "")
if(IS_DIRECTORY "${_gpukiln_prefix}/include")
  set(_gpukiln_include "${_gpukiln_prefix}/include")
endif()
@TARGETS@

unset(_gpukiln_prefix)
unset(_gpukiln_include)
