# make test        installs what is missing, then does `make check`
# make check       builds and runs every test; ONLY=PATTERN picks launches, as in tests/run
# make check-host  leaves out the simulated GPU
.PHONY: test check check-host host-tests

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
# The suite under mpirun. With -DTEST_DEVICE the same sources put their buffers on a GPU.
SUITE_SOURCES := $(wildcard tests/mpi/*.c tests/mpi/cases/*.c)

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/unit/%_test.o $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lcmocka $(LIBS) -o $@

# It replaces the network with queues in memory.
$(BUILD)/tests/negotiator_test: private LIBS += \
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
# the prerequisites of `check`.
HOST_GROUPS := unit layers engine mpi faults async collectives codecs plan numpy docs
include tests/adopt/adopt.mk
include tests/dropin/dropin.mk
include tests/examples/examples.mk
include tests/lanes/lanes.mk
include tests/overlap/overlap.mk
include tests/startup/startup.mk
CHECK_GROUPS := $(HOST_GROUPS)
RUN_TESTS = BUILD='$(BUILD)' MPIRUN='$(MPIRUN)' ONLY='$(ONLY)' tests/run

include tests/sanitizers.mk
include tests/fuzz/fuzz.mk
include tests/python/python.mk
-include tests/sim/sim.mk

check: host-tests
	@$(RUN_TESTS) $(CHECK_GROUPS)

check-host: host-tests
	@$(RUN_TESTS) $(HOST_GROUPS)

# A second make, since the first looked for the compilers before they were installed.
test:
	@.ci/setup test
	@$(MAKE) $(ON_ALL_CORES) check
