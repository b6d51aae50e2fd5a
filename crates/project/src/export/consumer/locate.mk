# Include this in a Makefile to use @NAME@. It sets variables and has no rules.

hash := \#

# This file ends MAKEFILE_LIST. If its path has spaces, only the disk can tell where that starts.
@STEM@_PREFIX := $(if $(wildcard $(lastword $(MAKEFILE_LIST))),$(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..),$(shell \
    list='$(subst ','\'',$(MAKEFILE_LIST)) '; \
    while [ -n "$$list" ] && [ ! -f "$${list% }" ]; do list=$${list$(hash)* }; done; \
    CDPATH= cd -- "$${list%/*}/../.." && pwd))

# The same as one word for the shell.
@STEM@_QUOTED_PREFIX := $(if $(strip $(word 2,$(@STEM@_PREFIX)) \
    $(foreach c,' " ` \ ( ) { } [ * ? & | ; < > $$,$(findstring $(c),$(@STEM@_PREFIX)))),'$(subst ','\'',$(@STEM@_PREFIX))',$(@STEM@_PREFIX))
