# make            the library, the hvd command and the benchmarks, under build/
# make test       installs what is missing, then runs the tests
# make test-python  the same for the Python package, with PyTorch
# make demo       installs what is missing, then compares Halved with MPI on two shaped hosts
# make headline   the same against MPI and Gloo on five clusters, into docs/performance.md
# make gpu-check  the tests and benchmarks on a real GPU
# make install    see packaging/install.mk, which also has uninstall and dist
# make lint       clang-format and clang-tidy
#
# MPICC picks the MPI, BUILD the output folder. CUDA=0 leaves GPU support out; CUDA=1 insists.
BUILD ?= build
MPICC ?= mpicc
MPIRUN ?= $(subst mpicc,mpirun,$(MPICC))
CFLAGS ?= -O3 -g
WERROR ?=
CONFIGURATION := $(BUILD)/configuration

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all library clean

include src/device/cuda.mk

VERSION := $(shell sed -n 's/^.define HVD_VERSION "\(.*\)"/\1/p' include/hvd.h)
ABI := $(basename $(basename $(VERSION)))
SONAME := libhvd.so.$(ABI)
SHARED_FILE := libhvd.so.$(VERSION)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Contraction would make results depend on the compiler and the CPU.
C_RULES := -std=c11 -D_GNU_SOURCE -ffp-contract=off -fno-math-errno -fPIC -fvisibility=hidden
PUBLIC_CC = $(MPICC) $(C_RULES) $(WARNINGS) -Iinclude $(CPPFLAGS) $(CFLAGS) -MMD -MP
PRIVATE_CC = $(PUBLIC_CC) -I.
# For programs in $(BUILD)/bin and its sibling folders.
LINK_HVD = -L$(BUILD)/lib -lhvd -Wl,-rpath,'$$ORIGIN/../lib' $(LDFLAGS)

include compress/kernels.mk

# These are compiled once per kind of build: without CUDA, with it, or against the simulated GPU.
NCCL_SOURCES := src/device/cuda/nccl_library.c src/device/cuda/nccl_link.c
NO_NCCL_SOURCES := src/device/cuda/nccl_absent.c
DEVICE_SOURCES := $(filter-out $(NO_NCCL_SOURCES),$(wildcard src/device/cuda/*.c))
NO_DEVICE_SOURCES := src/device/absent.c
CLI_SOURCES := $(wildcard src/cli/*.c)
PRELOAD_SOURCES := $(wildcard src/preload/*.c)
HOST_SOURCES := $(filter-out $(CLI_SOURCES) $(PRELOAD_SOURCES) $(NO_DEVICE_SOURCES), \
                  $(sort $(KERNEL_SOURCES) $(wildcard compress/*.c collectives/*.c src/*/*.c)))

HOST_OBJECTS := $(HOST_SOURCES:%.c=$(BUILD)/obj/%.o) $(call simd_objects,$(KERNEL_SOURCES))
ifeq ($(HAVE_CUDA),1)
CUDA_SOURCES := $(if $(HAVE_NCCL),$(DEVICE_SOURCES), \
                  $(filter-out $(NCCL_SOURCES),$(DEVICE_SOURCES)) $(NO_NCCL_SOURCES))
OBJECTS := $(HOST_OBJECTS) $(CUDA_SOURCES:%.c=$(BUILD)/obj/%.o) \
           $(KERNEL_SOURCES:%.c=$(BUILD)/obj/%.cuda.o)
else
OBJECTS := $(HOST_OBJECTS) $(NO_DEVICE_SOURCES:%.c=$(BUILD)/obj/%.o)
endif
HOST_LIBS := -lhwloc -lm -ldl -lrt $(LDFLAGS)
LIBS := $(CUDA_LIBS) $(HOST_LIBS)

all: library $(BUILD)/bin/hvd
library: $(BUILD)/lib/libhvd.so $(BUILD)/lib/libhvd.a

# Changes when the tools or flags do, so that one build folder never mixes two configurations.
$(CONFIGURATION): FORCE
	@mkdir -p $(@D)
	@echo '$(MPICC) $(CFLAGS) $(CUDA_SUMMARY)' | cmp -s - $@ || \
	    { echo '$(MPICC) $(CFLAGS) $(CUDA_SUMMARY)' >$@; echo '$(CUDA_SUMMARY)'; }
.PHONY: FORCE

$(BUILD)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) $(CUDA_CPPFLAGS) -c $< -o $@

$(BUILD)/lib/$(SHARED_FILE): $(OBJECTS) packaging/hvd.map
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,--version-script,packaging/hvd.map \
	    -Wl,-z,defs $(OBJECTS) $(LIBS) -o $@

$(BUILD)/lib/libhvd.so: $(BUILD)/lib/$(SHARED_FILE)
	ln -sf $(SHARED_FILE) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# One object with its internal names made local, so that they cannot clash with a program's.
$(BUILD)/lib/libhvd.a: $(OBJECTS)
	@mkdir -p $(@D)
	$(LD) -r $^ -o $(BUILD)/obj/hvd.o
	objcopy --wildcard --keep-global-symbol='hvd_*' $(BUILD)/obj/hvd.o
	$(AR) rcs $@ $(BUILD)/obj/hvd.o

$(BUILD)/bin/hvd: $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o) $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -ljansson $(LIBS) -o $@

clean:
	rm -rf $(BUILD)

include src/preload/preload.mk
-include perf/perf.mk tests/tests.mk packaging/install.mk .ci/lint.mk
-include $(shell find $(BUILD) -type f -path '*/obj/*.d' 2>/dev/null)
