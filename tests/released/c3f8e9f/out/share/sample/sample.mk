# Include this in a Makefile to use sample. It sets variables and has no rules.

SAMPLE_PREFIX := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
SAMPLE_VERSION := 1.2.3

SAMPLE_CFLAGS := -I$(SAMPLE_PREFIX)/include
SAMPLE_LIBS := 
