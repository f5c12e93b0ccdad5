# Kernel sources are compiled once for each lane set: as plain C, for each SIMD set of the target,
# and by src/device/cuda.mk for the GPU. They use neither MPI nor assertions, so builds with the same
# CC and CFLAGS can share their objects by naming the same KERNEL_BUILD.
KERNEL_BUILD ?= $(BUILD)/kernels
KERNEL_CONFIGURATION := $(KERNEL_BUILD)/configuration
KERNEL_SOURCES := $(wildcard compress/codecs/*.c) compress/exact.c compress/feed.c compress/copy.c \
                  compress/dots.c compress/select.c compress/peak.c compress/sketch.c \
                  compress/error_target.c compress/sparse.c compress/shared_scale.c

SIMD_SETS_x86_64 := avx2 avx512
SIMD_SETS_aarch64 := neon
SIMD_SETS := $(SIMD_SETS_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
ifdef THIS_CPU_ONLY
SIMD_SETS := $(if $(shell grep -m 1 -ow avx512vl /proc/cpuinfo),$(SIMD_SETS),$(SIMD_SETS:avx512=))
endif
LANE_FLAGS_avx2 := -DBUILD_AVX2 -mavx2 -mfma -mf16c
LANE_FLAGS_avx512 := -DBUILD_AVX512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c
LANE_FLAGS_neon := -DBUILD_NEON

# kernel_objects LANE-SETS,SOURCES
kernel_objects = $(foreach set,$1,$(2:%.c=$(KERNEL_BUILD)/$(set)/%.o))
SIMD_KERNELS := $(call kernel_objects,$(SIMD_SETS),$(KERNEL_SOURCES))
HOST_KERNELS := $(SIMD_KERNELS) $(call kernel_objects,scalar,$(KERNEL_SOURCES))

# Line tables are enough for a profile, and tracking variables through inlined code is slow.
KERNEL_CC = $(CC) $(C_RULES) $(WARNINGS) -Iinclude -I. $(CPPFLAGS) $(patsubst -g,-g1,$(CFLAGS)) -MMD -MP -MT $@

$(KERNEL_CONFIGURATION): FORCE
	@$(call record,$(CC) $(CPPFLAGS) $(CFLAGS))

define kernel_rule
$(KERNEL_BUILD)/$1/%.o: %.c $(KERNEL_CONFIGURATION)
	@mkdir -p $$(@D)
	$$(KERNEL_CC) $(LANE_FLAGS_$1) -c $$< -o $$@
endef
$(foreach set,scalar $(SIMD_SETS),$(eval $(call kernel_rule,$(set))))
