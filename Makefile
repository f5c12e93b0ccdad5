# make            the library, the hvd command and the benchmarks, under build/
# make test       installs what is missing, then runs the quick tests; tests/tests.mk has the others
# make test-python  the same for the Python package, with PyTorch
# make demo       installs what is missing, then compares Halved with MPI on two shaped hosts
# make headline   the same against four MPIs and Gloo on five clusters, into docs/performance.md
# make gpu-check  the tests and benchmarks on a real GPU
# make install    see packaging/install.mk, which also has uninstall and dist
# make man        see packaging/man.mk
# make wheel      the Python package, for machines without a compiler or an MPI
# make lint       see .ci/lint.mk, which also writes compile_commands.json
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
.PHONY: all library clean FORCE

# The tests get a library with assertions, and without kernels that this CPU cannot run.
ifeq ($(filter install,$(MAKECMDGOALS)),)
ifneq ($(filter check check-%,$(MAKECMDGOALS)),)
ASSERTIONS ?= 1
THIS_CPU_ONLY ?= 1
endif
endif

# Rewrites the target only if it does not hold this text, so that what depends on it is rebuilt
# when the text changes.
record = mkdir -p $(@D) && { echo '$1' | cmp -s - $@ || { echo '$1' >$@; $(or $2,true); }; }
# For a second make, unless the first was told how many jobs to run.
ON_ALL_CORES = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

VERSION := $(shell sed -n 's/^.define HVD_VERSION "\(.*\)"/\1/p' include/hvd.h)
ABI := $(basename $(basename $(VERSION)))
SONAME := libhvd.so.$(ABI)
SHARED_FILE := libhvd.so.$(VERSION)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Contraction would make results depend on the compiler and the CPU.
C_RULES := -std=c11 -D_GNU_SOURCE -ffp-contract=off -fno-math-errno -fPIC -fvisibility=hidden
# Without -MT, ccache would name the target by another path, and make would miss changed headers.
PUBLIC_CC = $(MPICC) $(C_RULES) $(WARNINGS) -Iinclude $(CPPFLAGS) $(CFLAGS) -MMD -MP -MT $@
PRIVATE_CC = $(PUBLIC_CC) -I.
# For programs in $(BUILD)/bin and its sibling folders, and once installed, in LIBDIR/hvd.
LINK_HVD = -L$(BUILD)/lib -lhvd -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/..' $(LDFLAGS)

include compress/kernels.mk src/device/cuda.mk

# These are compiled once per kind of build: without CUDA, with it, or against the simulated GPU.
NCCL_SOURCES := src/device/cuda/nccl_library.c src/device/cuda/nccl_comm.c
NO_NCCL_SOURCES := src/device/nccl_absent.c
DEVICE_SOURCES := $(wildcard src/device/cuda/*.c)
NO_DEVICE_SOURCES := src/device/absent.c $(NO_NCCL_SOURCES)
CLI_SOURCES := $(wildcard src/cli/*.c)
PRELOAD_SOURCES := $(wildcard src/preload/*.c)
HOST_SOURCES := $(filter-out $(KERNEL_SOURCES) $(CLI_SOURCES) $(PRELOAD_SOURCES) $(NO_DEVICE_SOURCES), \
                  $(sort $(wildcard compress/*.c collectives/*.c src/*/*.c)))

# The product's objects with and without assertions lie apart, so that a switch only links again.
PRODUCT_OBJ := $(BUILD)/$(if $(ASSERTIONS),obj,ndebug/obj)
PRODUCT_CC = $(PRIVATE_CC) $(if $(ASSERTIONS),,-DNDEBUG)
product_objects = $(1:%.c=$(PRODUCT_OBJ)/%.o)

HOST_OBJECTS := $(HOST_KERNELS) $(call product_objects,$(HOST_SOURCES))
ifeq ($(HAVE_CUDA),1)
CUDA_SOURCES := $(if $(HAVE_NCCL),$(DEVICE_SOURCES), \
                  $(filter-out $(NCCL_SOURCES),$(DEVICE_SOURCES)) $(NO_NCCL_SOURCES))
OBJECTS := $(call kernel_objects,$(CUDA_SET),$(KERNEL_SOURCES)) $(HOST_OBJECTS) \
           $(call product_objects,$(CUDA_SOURCES))
else
OBJECTS := $(HOST_OBJECTS) $(call product_objects,$(NO_DEVICE_SOURCES))
endif
OBJECT_LIST := $(BUILD)/objects
HOST_LIBS := -lhwloc -lm -ldl -lrt $(LDFLAGS)
LIBS := $(CUDA_LIBS) $(HOST_LIBS)

all: library $(BUILD)/bin/hvd
library: $(BUILD)/lib/libhvd.so $(BUILD)/lib/libhvd.a

$(CONFIGURATION): FORCE
	@$(call record,$(MPICC) $(CPPFLAGS) $(CFLAGS) $(CUDA_CPPFLAGS))

$(OBJECT_LIST): FORCE
	@$(call record,$(OBJECTS),echo '$(CUDA_SUMMARY)')

$(BUILD)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) $(CUDA_CPPFLAGS) -c $< -o $@

$(BUILD)/ndebug/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRODUCT_CC) $(CUDA_CPPFLAGS) -c $< -o $@

$(BUILD)/lib/$(SHARED_FILE): $(OBJECT_LIST) $(OBJECTS) packaging/hvd.map
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,--version-script,packaging/hvd.map \
	    -Wl,-z,defs $(OBJECTS) $(LIBS) -o $@

$(BUILD)/lib/libhvd.so: $(BUILD)/lib/$(SHARED_FILE)
	ln -sf $(SHARED_FILE) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# One object with its internal names made local, so that they cannot clash with a program's.
$(BUILD)/lib/libhvd.a: $(OBJECT_LIST) $(OBJECTS)
	@mkdir -p $(@D)
	$(LD) -r $(OBJECTS) -o $(PRODUCT_OBJ)/hvd.o
	objcopy --wildcard --keep-global-symbol='hvd_*' $(PRODUCT_OBJ)/hvd.o
	$(AR) rcs $@ $(PRODUCT_OBJ)/hvd.o

$(BUILD)/bin/hvd: $(OBJECT_LIST) $(call product_objects,$(CLI_SOURCES)) $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) -ljansson $(LIBS) -o $@

clean:
	rm -rf $(BUILD)

include src/preload/preload.mk packaging/python.mk
-include perf/perf.mk tests/tests.mk packaging/install.mk .ci/lint.mk
-include $(sort $(shell find $(BUILD) -type f -path '*/obj/*.d' 2>/dev/null; \
                        find $(KERNEL_BUILD) -type f -name '*.d' 2>/dev/null))
