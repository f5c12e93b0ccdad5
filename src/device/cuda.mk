# Finds the CUDA toolkit and NCCL's header, and compiles the kernels for the GPU.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))

ifeq ($(CUDA),0)
CUDA_SUMMARY := CUDA: left out, as CUDA=0 asks
else ifeq ($(shell command -v '$(NVCC)'),)
ifeq ($(CUDA),1)
$(error CUDA=1, but there is no nvcc: put it on PATH, or set CUDA_HOME or NVCC)
endif
CUDA_SUMMARY := CUDA: no nvcc found, so building for host memory only
else
HAVE_CUDA := 1
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v '$(NVCC)')))..)
# conda keeps the toolkit's headers only under targets/.
CUDA_INCLUDES := $(CUDA_ROOT)/include $(wildcard $(CUDA_ROOT)/targets/$(shell uname -m)-linux/include)
CUDA_CPPFLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDES)))
# The runtime is static, and the driver and NCCL are looked up at run time, so that the library
# loads on a machine that has none of them.
CUDA_LIBS := $(addprefix -L,$(wildcard $(CUDA_ROOT)/lib64 $(CUDA_ROOT)/lib)) \
             -lcudart_static -lpthread -Wl,--as-needed -lstdc++

# NCCL's header is under NCCL_HOME, or where the compiler looks anyway, or where pip has put it.
finds_nccl = $(shell $(CC) $(CUDA_CPPFLAGS) $(CPPFLAGS) -include nccl.h -E -xc /dev/null \
                 >/dev/null 2>&1 && echo 1)
NCCL_HOME ?= $(if $(finds_nccl),,$(shell $(or $(PYTHON),python3) -c \
                 'import nvidia.nccl as it; print(*it.__path__)' 2>/dev/null))
NCCL_INCLUDES := $(addsuffix /include,$(firstword $(NCCL_HOME)))
CUDA_CPPFLAGS := $(addprefix -isystem ,$(NCCL_INCLUDES)) $(CUDA_CPPFLAGS)
HAVE_NCCL := $(finds_nccl)
CUDA_CPPFLAGS += $(if $(HAVE_NCCL),-DHAVE_NCCL)

# The library gets machine code for each of CUDA_ARCHS, and PTX, which the driver compiles for any
# other card that is no older. An installation gets all that the toolkit knows. Other builds get what
# suits this machine's cards. Without a card they get the oldest, or all if they are to be tested on one.
ALL_CUDA_ARCHS := $(filter $(subst compute_,,$(shell $(NVCC) --list-gpu-arch)),75 80 86 89 90 100 120)
CARDS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
                 sed -nE 's/^([0-9]+)\.([0-9])$$/\1\2/p')
newest_for = $(lastword $(foreach arch,$(ALL_CUDA_ARCHS),$(shell [ $(arch) -gt $1 ] || echo $(arch))))
LOCAL_ARCHS := $(filter $(foreach card,$(sort $(CARDS)),$(call newest_for,$(card))),$(ALL_CUDA_ARCHS))
ifneq ($(filter install $(if $(LOCAL_ARCHS),,gpu-tests gpu-check),$(MAKECMDGOALS)),)
CUDA_ARCHS ?= all
endif
CUDA_ARCHS ?= $(or $(LOCAL_ARCHS),$(firstword $(ALL_CUDA_ARCHS)))
ARCHS := $(patsubst all,$(ALL_CUDA_ARCHS),$(CUDA_ARCHS))
CUDA_SET := cuda$(subst $() ,,$(addprefix -,$(ARCHS)))

CUDA_TOOLKIT := $(shell $(NVCC) --version | grep -o 'release [0-9.]*') at $(CUDA_ROOT)
CUDA_SUMMARY := CUDA: $(CUDA_TOOLKIT), for $(addprefix sm_,$(ARCHS)) and PTX, \
                $(if $(HAVE_NCCL),with NCCL,without NCCL: set NCCL_HOME to find nccl.h)

# Hopper's PTX also suits the cards that lie between Blackwell's two architectures.
PTX_ARCH := $(lastword $(or $(filter-out 1%,$(ARCHS)),$(ARCHS)))
# Blackwell's machine code is made from Ada's PTX. Made from its own, most kernels spill registers.
# For q on sm_120 it is the other way round.
ptx_for = $(if $(filter-out $(FROM_OWN_PTX),$(filter 1%,$1)),89,$1)
$(KERNEL_BUILD)/$(CUDA_SET)/compress/codecs/q.o: FROM_OWN_PTX := 120
# Line tables, for a profiler, would double the size of a library for many cards.
NVCC_FLAGS = -O3 -std=c++17 --fmad=false -Iinclude -I. $(if $(word 2,$(ARCHS)),,-lineinfo) \
    $(foreach arch,$(ARCHS),-gencode arch=compute_$(call ptx_for,$(arch)),code=sm_$(arch)) \
    -gencode arch=compute_$(PTX_ARCH),code=compute_$(PTX_ARCH) -Xfatbin -compress-all \
    -Xcompiler -fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics \
    -Xptxas -v,--warn-on-spills $(if $(WERROR),-Werror all-warnings)

$(KERNEL_BUILD)/$(CUDA_SET)/configuration: FORCE
	@$(call record,$(CUDA_TOOLKIT))

# ptxas' report of registers and spills is kept beside the object.
$(KERNEL_BUILD)/$(CUDA_SET)/%.o: %.c $(KERNEL_BUILD)/$(CUDA_SET)/configuration
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -x cu -c $< -o $@ 2>$(@:.o=.ptxas) || { cat $(@:.o=.ptxas); exit 1; }
endif
