# conda-forge has Boost's libraries only as shared ones, and many projects ask for static ones in a
# way that no -D undoes.
function(gpukiln_shared_boost variable access value)
  if(access STREQUAL "READ_ACCESS" AND value)
    set(${variable} OFF PARENT_SCOPE)
    get_property(is_said GLOBAL PROPERTY gpukiln_shared_boost)
    if(NOT is_said)
      set_property(GLOBAL PROPERTY gpukiln_shared_boost ON)
      message(WARNING "gpukiln: conda-forge has no static Boost, so the shared one is linked. "
        "For a static one, install it on this machine and use a `host` target.")
    endif()
  endif()
endfunction()
variable_watch(Boost_USE_STATIC_LIBS gpukiln_shared_boost)
variable_watch(Boost_USE_STATIC_RUNTIME gpukiln_shared_boost)
