# make check-threads  runs tests/async under ThreadSanitizer
#
# The kernels take minutes to compile and share nothing between threads, so the ordinary objects
# serve. MPI is not instrumented either: threads.supp leaves out what happens inside it.
THREADS := $(BUILD)/threads
THREADS_SOURCES := $(filter-out $(KERNEL_SOURCES),$(HOST_SOURCES)) $(NO_DEVICE_SOURCES) $(SUITE_SOURCES)
THREADS_KERNELS := $(filter $(KERNEL_SOURCES:%.c=$(BUILD)/obj/%.o) %.avx2.o,$(HOST_OBJECTS))

$(THREADS)/obj/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) -O1 -fsanitize=thread -c $< -o $@

$(THREADS)/tests/suite: $(THREADS_SOURCES:%.c=$(THREADS)/obj/%.o) $(THREADS_KERNELS)
	@mkdir -p $(@D)
	$(MPICC) -fsanitize=thread $^ $(HOST_LIBS) -o $@

# Older sanitizers cannot start with addresses as random as newer kernels make them.
.PHONY: check-threads
check-threads: $(THREADS)/tests/suite
	@TSAN_OPTIONS='halt_on_error=1 suppressions=$(CURDIR)/tests/async/threads.supp' \
	    BUILD='$(THREADS)' MPIRUN='$(MPIRUN)' ONLY='$(ONLY)' \
	    $$(setarch -R true 2>/dev/null && echo setarch -R) tests/run async
