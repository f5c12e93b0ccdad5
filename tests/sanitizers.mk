# make check-threads  runs tests/async and tests/dropin/threads under ThreadSanitizer
# make check-memory   runs tests/sanitized under AddressSanitizer and UBSan
#
# The SIMD kernels would take many minutes to instrument, so the ordinary objects serve. MPI is not
# instrumented either: tests/async/threads.supp leaves out what happens inside it.
THREADS := $(BUILD)/threads
MEMORY := $(BUILD)/memory
# With its lanes inlined, one instrumented codec takes minutes to compile.
MEMORY_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-inline

# Older sanitizers cannot start with addresses as random as newer kernels make them.
run_sanitized = BUILD='$1' MPIRUN='$(MPIRUN)' ONLY='$(ONLY)' UBSAN_OPTIONS=print_stacktrace=1 \
                $$(setarch -R true 2>/dev/null && echo setarch -R) tests/run

$(THREADS)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) -O1 -fsanitize=thread -c $< -o $@

# Kernels are left plain here too: they are slow enough under it to change every race.
THREADS_LIBRARY := $(HOST_KERNELS) $(patsubst %.c,$(THREADS)/obj/%.o,$(HOST_SOURCES) $(NO_DEVICE_SOURCES))
$(THREADS)/tests/suite: $(SUITE_SOURCES:%.c=$(THREADS)/obj/%.o)
$(THREADS)/tests/threads_test: $(THREADS)/obj/tests/unit/threads_test.o
$(THREADS)/tests/suite $(THREADS)/tests/threads_test: $(THREADS_LIBRARY)
	@mkdir -p $(@D)
	$(MPICC) -fsanitize=thread $^ -lcmocka $(HOST_LIBS) -o $@

$(MEMORY)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) -O1 $(MEMORY_FLAGS) $(if $(filter tests/%,$<),,-include tests/sanitized/sites.h) -c $< -o $@

$(MEMORY)/tests/suite: $(SIMD_KERNELS) $(patsubst %.c,$(MEMORY)/obj/%.o,$(KERNEL_SOURCES) \
                       $(HOST_SOURCES) $(NO_DEVICE_SOURCES) $(SUITE_SOURCES) $(wildcard tests/sanitized/*.c))
	@mkdir -p $(@D)
	$(MPICC) $(MEMORY_FLAGS) $^ $(HOST_LIBS) -o $@

# The preload loads the library that lies beside it.
THREADS_PRELOAD := $(PRELOAD_SOURCES:%.c=$(THREADS)/obj/%.o)
THREADS_DROPIN := $(addprefix $(THREADS)/tests/dropin/,unchanged correct edited)
$(THREADS_PRELOAD): $(BUILD)/lib/libhvd.so $(PRELOAD_CALLS)
$(THREADS_PRELOAD): private CPPFLAGS += $(PRELOAD_CPPFLAGS)
$(THREADS)/lib/libhvd_preload.so: $(THREADS_PRELOAD)
$(THREADS)/lib/$(SONAME): $(THREADS_LIBRARY)
$(THREADS)/lib/libhvd_preload.so $(THREADS)/lib/$(SONAME):
	@mkdir -p $(@D)
	$(MPICC) -fsanitize=thread -shared -Wl,-soname,$(@F) $^ $(HOST_LIBS) -o $@
$(THREADS_DROPIN): $(THREADS)/%: $(THREADS)/obj/%.o $(THREADS)/obj/tests/dropin/sums.o \
                                 $(THREADS)/lib/libhvd_preload.so $(THREADS)/lib/$(SONAME)
	@mkdir -p $(@D)
	$(MPICC) -fsanitize=thread $^ -Wl,-rpath,'$$ORIGIN/../../lib' $(HOST_LIBS) -o $@

.PHONY: check-threads check-memory
check-threads: $(THREADS)/tests/suite $(THREADS)/tests/threads_test $(THREADS_DROPIN)
	@TSAN_OPTIONS='halt_on_error=1 suppressions=$(CURDIR)/tests/async/threads.supp' \
	    $(call run_sanitized,$(THREADS)) async dropin/threads

# MPI leaks. The library's own blocks are counted, by tests/sanitized/sites.h.
check-memory: $(MEMORY)/tests/suite
	@ASAN_OPTIONS=detect_leaks=0 $(call run_sanitized,$(MEMORY)) sanitized
