# Clang compiles the sources for GPUs. CUDACXX and HIPCXX choose it; CUDAFLAGS and HIPFLAGS add flags.
CUDACXX ?= $(or $(DEFAULT_CUDACXX),clang++ --cuda-path=$(CUDA_HOME) -Wno-unknown-cuda-version)
HIPCXX ?= $(or $(DEFAULT_HIPCXX),hipcc)
cuda = $(CUDACXX) $1 $(CPPFLAGS) $(CXXFLAGS) $(CUDAFLAGS)
hip = $(HIPCXX) $1 $(CPPFLAGS) $(CXXFLAGS) $(HIPFLAGS)
dependency_settings += $(CUDACXX) $(CUDAFLAGS) $(HIPCXX) $(HIPFLAGS)

# The host's pass and each GPU's may read different headers, and only the preprocessor shows them all.
define compile_offload
$(call begin,Compiling,$<)
$(Q)$(call $1,$2) $< -o $@
@$(call $1,$(filter-out -c -S,$2)) -w -E $< > $@.ii && $(depend) markers $@.ii && rm -f $@.ii
endef
