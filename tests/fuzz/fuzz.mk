# make check-fuzz  runs each libFuzzer target for a fixed number of inputs, with AddressSanitizer and
#                  UBSan; with FUZZ_SECONDS, for that long. `.ci/setup fuzz` installs what it needs.
FUZZ := $(BUILD)/fuzz
FUZZ_CC = clang -O1 -g $(MEMORY_FLAGS)
FUZZ_TARGETS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/*.c))
# Nothing here calls MPI, though some of it includes mpi.h.
FUZZ_SOURCES := $(sort $(KERNEL_SOURCES) $(NO_DEVICE_SOURCES) tests/pair/pair.c tests/pair/heap.c \
    $(wildcard compress/*.c collectives/*.c $(patsubst %,src/%/*.c,base config state topo tuner)))

$(FUZZ)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -fsanitize=fuzzer-no-link $(C_RULES) -Iinclude -I. $(filter -I%,$(shell $(MPICC) -show)) \
	    -MMD -MP -MT $@ -c $< -o $@

$(FUZZ)/library.a: $(FUZZ_SOURCES:%.c=$(FUZZ)/obj/%.o)
	rm -f $@ && $(AR) rcs $@ $^

$(FUZZ_TARGETS): $(FUZZ)/%: $(FUZZ)/obj/tests/fuzz/%.o $(FUZZ)/library.a
	$(FUZZ_CC) -fsanitize=fuzzer $^ -lm -o $@

.PHONY: check-fuzz
check-fuzz: $(FUZZ_TARGETS) $(BUILD)/bin/hvd
	@$(call run_sanitized,$(BUILD)) fuzz
