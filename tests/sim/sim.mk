# The library built against the simulated GPU, under $(SIM), and the programs that run on it.
# None of this needs a CUDA toolkit. `make check-sim` runs these tests alone.
SIM := $(BUILD)/sim
SIM_CPPFLAGS := -Itests/sim/include -DHAVE_NCCL -DTEST_DEVICE
SIM_CXX = $(MPICC) -x c++ -std=c++17 -ffp-contract=off -fno-math-errno -fPIC -fno-plt \
          -fvisibility=hidden -fno-exceptions -Wall -Wextra -Wshadow $(WERROR) -Iinclude -I. \
          $(SIM_CPPFLAGS) -O2 -MMD -MP -MT $@
# A GPU faults on a misaligned access.
SIM_CXX += -fsanitize=alignment -fsanitize-undefined-trap-on-error
# RPATH, unlike RUNPATH, wins over a real CUDA or NCCL on LD_LIBRARY_PATH.
SIM_LINK = $(MPICC) $(CFLAGS) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' \
           $(filter %.o,$^) $(filter-out %.o,$^) -lpthread -lm -ldl $(LDFLAGS) -o $@
SIM_SHARED = $(SIM_LINK) -shared -Wl,-soname,$(@F),-z,defs
SIM_WRAP := -Wl,--wrap=dlopen,--wrap=PMPI_Isend,--wrap=PMPI_Irecv \
            -Wl,--wrap=PMPI_Test,--wrap=PMPI_Testsome
SIM_LIBS := $(SIM)/lib/libhvd.so $(SIM)/lib/libcuda.so.1
sim_objects = $(patsubst %.c,$(SIM)/obj/%.o,$1)

$(SIM)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) $(SIM_CPPFLAGS) -c $< -o $@

$(SIM)/obj/%.kernel.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(SIM_CXX) -DBUILD_CUDA -c $< -o $@

$(SIM)/obj/%.o: %.cpp $(CONFIGURATION)
	@mkdir -p $(@D)
	$(SIM_CXX) -c $< -o $@

# Runtime and driver in one, under the name by which the library looks for the driver.
$(SIM)/lib/libcuda.so.1: $(call sim_objects,$(wildcard tests/sim/cuda/*.c))
	@mkdir -p $(@D)
	$(SIM_SHARED)

$(SIM)/lib/libnccl.so.2: $(call sim_objects,$(wildcard tests/sim/nccl/*.c)) $(SIM)/lib/libcuda.so.1
	$(SIM_SHARED)

$(SIM)/lib/libhvd.so: $(HOST_OBJECTS) $(call sim_objects,$(DEVICE_SOURCES) tests/sim/wrap.c) \
                      $(KERNEL_SOURCES:%.c=$(SIM)/obj/%.kernel.o) $(SIM)/lib/libcuda.so.1
	$(SIM_SHARED) $(SIM_WRAP) $(HOST_LIBS)

include tests/device/device.mk

$(SIM)/tests/device-suite: $(call sim_objects,$(DEVICE_SUITE_SOURCES)) \
                           $(call sim_objects,$(wildcard tests/sim/cases/*.c)) $(SIM_LIBS)
	@mkdir -p $(@D)
	$(SIM_LINK)

$(SIM)/tests/traps: $(SIM)/obj/tests/sim/traps.o $(SIM)/obj/tests/sim/wrap.o \
                    $(SIM)/lib/libnccl.so.2 $(SIM)/lib/libcuda.so.1
	@mkdir -p $(@D)
	$(SIM_LINK) $(SIM_WRAP)

$(SIM)/tests/dropin: $(call sim_objects,tests/dropin/device.c tests/dropin/sums.c) $(SIM_LIBS)
	@mkdir -p $(@D)
	$(SIM_LINK)

$(SIM)/tests/without-cuda: $(SIM)/obj/tests/sim/without_cuda.o $(HOST_OBJECTS) \
                           $(call product_objects,$(NO_DEVICE_SOURCES)) $(SIM)/lib/libcuda.so.1
	@mkdir -p $(@D)
	$(SIM_LINK) $(HOST_LIBS)

$(SIM)/tests/own-codec: $(call sim_objects,$(OWN_CODEC_SOURCES)) $(EXAMPLE_CODEC) \
                        $(SIM)/obj/examples/codec/absmax.kernel.o $(SIM_LIBS)
	@mkdir -p $(@D)
	$(SIM_LINK)

SIM_PERF := $(SIM)/bin/all_reduce_perf $(SIM)/bin/codec_perf
$(SIM)/obj/perf/%.o: SIM_CPPFLAGS += -DHAVE_CUDA
$(SIM)/bin/all_reduce_perf: $(call sim_objects,$(wildcard perf/allreduce/*.c))
$(SIM)/bin/codec_perf: $(call sim_objects,$(wildcard perf/codec/*.c))
$(SIM_PERF): $(SIM)/bin/%: $(SIM)/obj/perf/%.o $(call sim_objects,$(wildcard perf/common/*.c)) \
                           $(SIM_LIBS)
	@mkdir -p $(@D)
	$(SIM_LINK) -ljansson

.PHONY: sim-tests check-sim
sim-tests: $(addprefix $(SIM)/tests/,device-suite traps dropin own-codec without-cuda) \
           $(SIM_PERF) $(SIM)/lib/libnccl.so.2

check-python: $(SIM_LIBS)

check-sim: sim-tests
	@$(RUN_TESTS) sim

tidy/tests/sim/% tidy/tests/device/% tidy/tests/dropin/device.c: CUDA_CPPFLAGS = $(SIM_CPPFLAGS)
