# make test         installs what is missing, then does `make check-quick`
# make check-quick  runs the tests on host memory, apart from those that are marked as slow
# make check-slow   runs those, and the tests on the simulated GPU
# make check        runs both
# make check-host   runs both, but leaves out the simulated GPU
# make check-mpi    runs the quick tests whose outcome can depend on the MPI
#
# With each, ONLY=PATTERN picks launches, as in tests/run.
.PHONY: test check check-quick check-slow check-host check-mpi host-tests

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
# The suite under mpirun. With -DTEST_DEVICE the same sources put their buffers on a GPU.
SUITE_SOURCES := $(wildcard tests/mpi/*.c tests/mpi/cases/*.c)

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/unit/%_test.o $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lcmocka $(LIBS) -o $@

# These replace the network with queues in memory.
WITHOUT_NETWORK := $(BUILD)/tests/negotiator_test $(BUILD)/tests/scale_test
$(WITHOUT_NETWORK): $(BUILD)/obj/tests/unit/network.o
$(WITHOUT_NETWORK): private LIBS += \
    -Wl,--wrap=net_isend,--wrap=net_irecv,--wrap=net_iprobe,--wrap=net_has_completed

$(BUILD)/tests/suite: $(SUITE_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) -lm -pthread -o $@

$(BUILD)/tests/engine: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/engine/*.c)) $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ $(LIBS) -o $@

$(BUILD)/tests/cxx: tests/mpi/programs/cxx.cpp include/hvd.h include/hvd/cxx.h $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(CXX) -std=c++11 -pedantic -Wall -Wextra -Wshadow $(WERROR) -Iinclude $< $(LINK_HVD) -o $@

$(BUILD)/tests/corrupt.so $(BUILD)/tests/stop_in_measurement.so: \
    $(BUILD)/tests/%.so: $(BUILD)/obj/tests/mpi/programs/%.o
	@mkdir -p $(@D)
	$(CC) -shared $< -ldl -o $@

host-tests: all $(UNIT_TESTS) $(addprefix $(BUILD)/tests/,suite engine cxx corrupt.so \
                                  stop_in_measurement.so)

# Each word W names tests/W/launches. Another kind of test adds its word here, and its programs to
# the prerequisites of `host-tests`. The longest groups come first, so that all end together.
HOST_GROUPS := mpi async faults codecs unit numpy collectives engine plan docs hashes layers
include tests/adopt/adopt.mk
include tests/dropin/dropin.mk
include tests/examples/examples.mk
include tests/lanes/lanes.mk
include tests/overlap/overlap.mk
include tests/startup/startup.mk
SAME_ON_EVERY_MPI := unit layers lanes docs examples overlap
RUN_TESTS = BUILD='$(BUILD)' MPIRUN='$(MPIRUN)' ONLY='$(ONLY)' tests/run

include tests/sanitizers.mk
include tests/fuzz/fuzz.mk
include tests/python/python.mk
include tests/sim/sim.mk

check-quick: host-tests
	@PACE=quick $(RUN_TESTS) $(HOST_GROUPS)

check-slow: host-tests sim-tests
	@PACE=slow $(RUN_TESTS) sim $(HOST_GROUPS)

check: host-tests sim-tests
	@$(RUN_TESTS) sim $(HOST_GROUPS)

check-host: host-tests
	@$(RUN_TESTS) $(HOST_GROUPS)

check-mpi: host-tests
	@PACE=quick $(RUN_TESTS) $(filter-out $(SAME_ON_EVERY_MPI),$(HOST_GROUPS))

# A second make, since the first looked for the compilers before they were installed.
test:
	@.ci/setup test
	@$(MAKE) $(ON_ALL_CORES) check-quick
