# find_package(sample) reads this. It finds the libraries from its own place.

get_filename_component(_gpukiln_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(_gpukiln_include "")
if(IS_DIRECTORY "${_gpukiln_prefix}/include")
  set(_gpukiln_include "${_gpukiln_prefix}/include")
endif()

if(NOT TARGET sample::sample)
  add_library(sample::sample INTERFACE IMPORTED)
  set_target_properties(sample::sample PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_gpukiln_include}")
endif()

unset(_gpukiln_prefix)
unset(_gpukiln_include)
