cmake_flags = $(if $(cc_ldflags),$(if $(cxx_ldflags),$(DEFAULT_CMAKEFLAGS)))
# CMake's own make shares this one's jobs, unless this one is only asked what it would do.
is_dry = $(strip $(foreach letter,n q t,$(findstring $(letter),$(filter-out --%,$(MFLAGS)))))
share_jobs = $(if $(is_dry),,+)
this_make = $(shell command -v $(MAKE);)
# Whether a file in the folder $2, but outside $3, has changed since the stamp $1 was written.
if_changed = $(if $(wildcard $1),$(if $(shell find $2/. \( -name '.?*' -o -path '*/target/gpukiln' \
    -o -path $2/./$3 \) -prune -o -newer $1 -print | head -n 1),FORCE))
# A project may compile its prefix in, so it is built again for another.
final_prefix = $(call quote,$(if $(filter /%,$(firstword $(prefix)/)),,$(or $(started_in),$(CURDIR))/)$(prefix))
if_prefix_changed = $(shell test "$$(cat $1/given-prefix 2> /dev/null)" = $(final_prefix) || echo FORCE)
