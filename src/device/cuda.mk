# Finds the CUDA toolkit and NCCL's header, and compiles the kernels for the GPU.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))
# Machine code for each, and PTX of the last for newer cards.
CUDA_ARCHS ?= 75 80 86 89 90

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
HAVE_NCCL := $(shell $(CC) $(CUDA_CPPFLAGS) $(CPPFLAGS) -include nccl.h -E -xc /dev/null \
                 >/dev/null 2>&1 && echo 1)
CUDA_CPPFLAGS += $(if $(HAVE_NCCL),-DHAVE_NCCL)
CUDA_SUMMARY := CUDA: $(shell $(NVCC) --version | grep -o 'release [0-9.]*') at $(CUDA_ROOT), \
                for $(addprefix sm_,$(CUDA_ARCHS)) and PTX, $(if $(HAVE_NCCL),with,without) NCCL

NVCC_FLAGS := -O3 -std=c++17 --fmad=false -lineinfo -Iinclude -I. \
    $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
    -gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS)) \
    -Xcompiler -fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics \
    -Xptxas -v,--warn-on-spills $(if $(WERROR),-Werror all-warnings)

# ptxas' report of registers and spills is kept beside the object.
$(BUILD)/obj/%.cuda.o: %.c $(BUILD)/configuration
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -x cu -c $< -o $@ 2>$(@:.o=.ptxas) || { cat $(@:.o=.ptxas); exit 1; }
endif
