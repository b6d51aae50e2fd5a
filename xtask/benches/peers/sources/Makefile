# `archs.mk` sets GENCODE.
include archs.mk
NVCC = nvcc
OBJECTS = $(patsubst src/%.cu,%.o,$(wildcard src/*.cu))

libdemo.a: $(OBJECTS)
	$(AR) rc $@ $^

%.o: src/%.cu $(wildcard src/*.cuh) archs.mk
	$(NVCC) $(NVCCFLAGS) $(GENCODE) -c $< -o $@
