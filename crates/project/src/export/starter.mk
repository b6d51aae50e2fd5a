# Builds the C files in this folder into a program that uses @NAME@. It is yours to edit.
#
#   make                links the shared library
#   make LINK=static    links the static one

# Where @NAME@ is: what `gpukiln build --out` or `make install PREFIX=` was given.
PREFIX ?= @PREFIX@
include $(shell printf '%s\n' '$(subst ','\'',$(PREFIX))' | sed 's/[][ *?]/\\&/g')/share/@NAME@/@NAME@.mk

# Where this machine has the headers that @NAME@'s own may include.
DEPENDENCY_CFLAGS ?=@DEPENDENCIES@

PROGRAM = main
OBJECTS = $(patsubst %.c,%.o,$(wildcard *.c))
CFLAGS ?= -O2 -Wall
LINK = shared
LIBS_shared = $(@STEM@_LIBS)
LIBS_static = $(or $(@STEM@_STATIC_LIBS),$(error @NAME@ has no static library))

$(PROGRAM): $(OBJECTS) .linked-$(LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(OBJECTS) $(LIBS_$(LINK)) $(LDLIBS)

# A rule cannot name every kind of path, so `find` looks for news in the tree, and -isystem keeps
# the tree's headers out of the .d files.
TREE = $(@STEM@_QUOTED_PREFIX)
NEWS = $(shell find $(TREE)/include $(TREE)/lib -newer $(PROGRAM) 2>/dev/null | head -n 1)
%.o: %.c $(if $(wildcard $(PROGRAM)),$(if $(NEWS),changed),changed)
	$(CC) $(@STEM@_CFLAGS) -isystem $(TREE)/include $(DEPENDENCY_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Makes a change of LINK link again.
.linked-$(LINK):
	@rm -f .linked-* && touch $@

.PHONY: changed clean
changed:
clean:
	rm -f $(PROGRAM) $(OBJECTS) $(OBJECTS:.o=.d) .linked-*

-include $(OBJECTS:.o=.d)
