#
#   make [-j N]    builds into @BUILD@
#   make check     builds and runs the tests
#   make install   copies the results to $(DESTDIR)$(PREFIX)
#   make clean
#
# CC, CXX, AR, NVCC and CUDA_HOME choose the tools. CPPFLAGS, CFLAGS, CXXFLAGS, NVCCFLAGS, LDFLAGS
# and LDLIBS add to the flags below and replace none. V=1 shows the commands.
@FIXES@
.SUFFIXES:
.DELETE_ON_ERROR:

hash := \#
comma := ,
quote = '$(subst ','\'',$1)'

# Every path below starts at the project's root, so make goes there first.
to_root := $(dir $(lastword $(MAKEFILE_LIST)))@TO_ROOT@
ifneq ($(realpath $(to_root)),$(realpath .))

.PHONY: at_root $(or $(MAKECMDGOALS),all)
$(or $(MAKECMDGOALS),all): at_root
at_root:
	@$(MAKE) -C $(to_root) -f @HERE@Makefile $(MAKECMDGOALS) \
	    $(call quote,started_in=$(subst $$,$$$$,$(CURDIR)))

else

.PHONY: all check install clean FORCE
all:

BUILD = @BUILD@
PREFIX ?= /usr/local
prefix = $(if $(filter ~/%,$(firstword $(PREFIX))),$(patsubst ~/%,$(HOME)/%,$(PREFIX)),$(PREFIX))
-include @HERE@tools.mk

