# Kernel sources are compiled as plain C, and once more for each SIMD lane set of the target.
KERNEL_SOURCES := compress/exact.c compress/feed.c compress/copy.c compress/dots.c compress/select.c \
                  compress/peak.c compress/sketch.c compress/error_target.c \
                  compress/sparse.c compress/shared_scale.c $(wildcard compress/codecs/*.c)

SIMD_SETS_x86_64 := avx2 avx512
SIMD_SETS_aarch64 := neon
SIMD_SETS := $(SIMD_SETS_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
SIMD_FLAGS_avx2 := -DBUILD_AVX2 -mavx2 -mfma -mf16c
SIMD_FLAGS_avx512 := -DBUILD_AVX512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c
SIMD_FLAGS_neon := -DBUILD_NEON

simd_objects = $(foreach set,$(SIMD_SETS),$(1:%.c=$(BUILD)/obj/%.$(set).o))

# Line tables serve a profile. Tracking variables through such inlined code takes a third longer.
define simd_rule
$(BUILD)/obj/%.$1.o: %.c $(CONFIGURATION)
	@mkdir -p $$(@D)
	$$(PRIVATE_CC) $(SIMD_FLAGS_$1) $(if $(filter -g,$(CFLAGS)),-g1) -c $$< -o $$@
endef
$(foreach set,$(SIMD_SETS),$(eval $(call simd_rule,$(set))))
