# Builds the C files in this folder into a program that uses @NAME@. It is yours to edit.
#
#   make                links the shared library
#   make LINK=static    links the static one

# Where @NAME@ is: what `gpukiln build --out` or `make install PREFIX=` was given.
PREFIX ?= @PREFIX@
include $(PREFIX)/share/@NAME@/@NAME@.mk

PROGRAM = main
OBJECTS = $(patsubst %.c,%.o,$(wildcard *.c))
CFLAGS ?= -O2 -Wall
LINK = shared
LIBS_shared = $(@STEM@_LIBS)
LIBS_static = $(or $(@STEM@_STATIC_LIBS),$(error @NAME@ has no static library))

$(PROGRAM): $(OBJECTS) $(wildcard $(@STEM@_PREFIX)/lib/*.a) .linked-$(LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(OBJECTS) $(LIBS_$(LINK)) $(LDLIBS)

%.o: %.c
	$(CC) $(@STEM@_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Makes a change of LINK link again.
.linked-$(LINK):
	@rm -f .linked-* && touch $@

.PHONY: clean
clean:
	rm -f $(PROGRAM) $(OBJECTS) $(OBJECTS:.o=.d) .linked-*

-include $(OBJECTS:.o=.d)
