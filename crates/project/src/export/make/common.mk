ifeq ($(origin CC),default)
CC = $(or $(DEFAULT_CC),cc)
cc_ldflags = $(DEFAULT_LDFLAGS)
endif
ifeq ($(origin CXX),default)
CXX = $(or $(DEFAULT_CXX),c++)
cxx_ldflags = $(DEFAULT_LDFLAGS)
endif
ifeq ($(origin AR),default)
AR = $(or $(DEFAULT_AR),ar)
arflags = $(DEFAULT_ARFLAGS)
endif

export ZERO_AR_DATE = 1
define GPUKILN_NEWLINE


endef
export GPUKILN_NEWLINE

# For use between single quotes.
root = $(subst ','\'',$(CURDIR))
absolute_build = $(if $(filter /%,$(BUILD)),,$(root)/)$(BUILD)

with_tools = env $(if $(TOOL_PATH),'PATH=$(TOOL_PATH):'"$$PATH")
for_tests = $(with_tools) $(if $(TEST_LIBRARY_PATH),\
    'LD_LIBRARY_PATH=$(TEST_LIBRARY_PATH)'"$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}")
Q = $(if $(filter 1,$(V)),,@)
begin = @mkdir -p $(@D)$(if $(Q), && printf '%12s %s\n' $1 $2)

# Turns the list of what a command read into a rule.
depend = LC_ALL=C awk "$$GPUKILN_DEPEND" $@
if_odd_changed = $(shell while IFS= read -r file; do \
    test -e "$$file" && test ! "$$file" -nt $1 || { echo FORCE; break; }; done < $1.odd)

cc = $(CC) $1 $(CPPFLAGS) $(CFLAGS)
cxx = $(CXX) $1 $(CPPFLAGS) $(CXXFLAGS)
define compile
$(call begin,Compiling,$<)
$(Q)$(call $1,$2) -MD -MF $@.read $< -o $@
@$(depend) rule $@.read
endef

# What a kind of step was last run with is kept in a file, so that other flags make it run again.
settings.other = $(CURDIR) $(TOOL_PATH) $(dependency_settings)
settings.cc = $(settings.other) $(call cc) $(CUDA_HOME)
settings.cxx = $(settings.other) $(call cxx) $(CUDA_HOME)
settings.nvcc = $(settings.cxx) $(NVCC) $(NVCCFLAGS) $(CUDAHOSTCXX)
settings.link = $(settings.cc) $(call cxx) $(AR) $(dependency_ldflags) $(LDFLAGS) $(LDLIBS)
kinds := other cc cxx nvcc link
define watch
ifneq ($$(strip $$(settings.$1)),$$(shell cat $(BUILD)/settings/$1 2>/dev/null))
.PHONY: $(BUILD)/settings/$1
endif
endef
$(foreach kind,$(kinds),$(eval $(call watch,$(kind))))
$(kinds:%=$(BUILD)/settings/%): $(BUILD)/settings/%: @HERE@Makefile
	@mkdir -p $(@D) && printf '%s\n' $(call quote,$(strip $(settings.$*))) > $@

# A link has its target's time, which says nothing of where it leads.
unless_linked = $(if $(subst |$(realpath $1)|,,|$(realpath $2)|),FORCE)
