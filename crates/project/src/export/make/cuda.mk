# Either of NVCC and CUDA_HOME leads to the other.
cuda_headers = $(firstword $(wildcard $1/include/cuda_runtime.h $1/targets/*/include/cuda_runtime.h))
ifeq ($(CUDA_HOME),)
NVCC ?= $(or $(DEFAULT_NVCC),$(shell command -v nvcc;),/usr/local/cuda/bin/nvcc)
nvcc_program := $(shell command -v $(or $(filter %nvcc,$(NVCC)),$(firstword $(NVCC)));)
nvcc_home := $(abspath $(dir $(realpath $(nvcc_program)))..)
override CUDA_HOME := $(if $(call cuda_headers,$(nvcc_home)),$(nvcc_home),$(DEFAULT_CUDA_HOME))
endif
NVCC ?= $(CUDA_HOME)/bin/nvcc
cuda_include := $(filter-out /usr/include/,$(dir $(call cuda_headers,$(CUDA_HOME))))
cuda_libdir := $(dir $(firstword $(wildcard \
    $(foreach dir,lib64 targets/*/lib lib,$(CUDA_HOME)/$(dir)/libcudart_static.a))))
cuda_cppflags := $(addprefix -isystem ,$(cuda_include) $(wildcard $(cuda_include:%=%cccl)))
cuda_dirs := $(cuda_libdir) $(wildcard $(cuda_libdir:%=%stubs))
dependency_ldflags += $(cuda_dirs:%=-L%)

# nvcc splits an option's value at commas and hands it to a shell, hence three rounds of escapes.
to_host = $(if $(strip $1),$(shell printf '%s\n' $1 | sed -e 's|[^A-Za-z0-9_=./+:,-]|\\&|g' \
    -e 's|[\\,"]|\\&|g' -e 's|[^A-Za-z0-9_=./+:-]|\\&|g' -e 's|^|-Xcompiler |'))
host_compiler = $(filter-out %ccache distcc,$(or $(CUDAHOSTCXX),$(CXX)))
host_flags = $(call to_host,$(wordlist 2,99,$(host_compiler)) $(CPPFLAGS) $(CXXFLAGS))
nvcc = $(NVCC) -ccbin $(firstword $(host_compiler)) $1 $(host_flags) $(NVCCFLAGS)

# The host's pass and each GPU's may read different headers, and nvcc lists those of only one. So
# they are taken from what it keeps of every pass.
define compile_cuda
$(call begin,Compiling,$<)
@rm -rf $@.passes && mkdir $@.passes
$(Q)$(call nvcc,$1) --keep --keep-dir $@.passes $< -o $@
@$(depend) markers $@.passes/*.ii && rm -rf $@.passes
endef
