# The programs that generators run are built for this machine, with these.
CC_FOR_BUILD ?= $(or $(DEFAULT_CC_FOR_BUILD),cc)
CXX_FOR_BUILD ?= $(or $(DEFAULT_CXX_FOR_BUILD),c++)
AR_FOR_BUILD ?= $(or $(DEFAULT_AR_FOR_BUILD),ar)
cc_for_build = $(CC_FOR_BUILD) $1 $(CFLAGS_FOR_BUILD)
cxx_for_build = $(CXX_FOR_BUILD) $1 $(CXXFLAGS_FOR_BUILD)
own_ldflags_for_build = $(if $(filter $(DEFAULT_CC_FOR_BUILD) $(DEFAULT_CXX_FOR_BUILD),$1),$(DEFAULT_LDFLAGS_FOR_BUILD))
dependency_settings += $(call cc_for_build) $(call cxx_for_build) $(LDFLAGS_FOR_BUILD)
