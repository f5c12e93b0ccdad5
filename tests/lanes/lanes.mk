# make check-neon  builds the kernels for 64-bit Arm, and compares their bytes with this machine's,
#                  under qemu-user. `.ci/setup arm` installs what that needs.
ARM_CC ?= aarch64-linux-gnu-gcc
HOST_GROUPS += lanes
DIGESTS_SOURCES := $(filter compress/%,$(HOST_SOURCES)) tests/pair/pair.c \
                   tests/pair/fenced.c tests/lanes/digests.c

host-tests: $(BUILD)/tests/digests
$(BUILD)/tests/digests: $(DIGESTS_SOURCES:%.c=$(BUILD)/obj/%.o) $(HOST_KERNELS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $^ -lm $(LDFLAGS) -o $@

.PHONY: check-neon
check-neon: $(BUILD)/tests/digests
	@$(MAKE) --no-print-directory BUILD='$(BUILD)/arm' KERNEL_BUILD='$(BUILD)/arm/kernels' \
	    CC='$(ARM_CC)' MPICC='$(ARM_CC)' CUDA=0 \
	    CFLAGS='$(filter-out -g,$(CFLAGS))' LDFLAGS=-static '$(BUILD)/arm/tests/digests'
	@ARM_DIGESTS='$(BUILD)/arm/tests/digests' $(RUN_TESTS) lanes
