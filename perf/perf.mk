# The benchmarks and examples. They see only the public headers, as a user's program does.
PERF_PROGRAMS := $(addprefix $(BUILD)/bin/,$(basename $(notdir $(wildcard perf/*_perf.c))))
EXAMPLES := $(addprefix $(BUILD)/bin/,$(basename $(notdir $(wildcard examples/*.c))))
EXAMPLE_CODEC := $(call kernel_objects,scalar $(SIMD_SETS),examples/codec/absmax.c)
PERF_CPPFLAGS := $(if $(HAVE_CUDA),-DHAVE_CUDA $(CUDA_CPPFLAGS))
perf_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard perf/$(1)/*.c))

tidy/perf/%: TIDY_FLAGS += $(PERF_CPPFLAGS)

.PHONY: demo
all: $(PERF_PROGRAMS) $(EXAMPLES) $(BUILD)/bin/own_codec

$(BUILD)/obj/perf/%.o: perf/%.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PUBLIC_CC) $(PERF_CPPFLAGS) -c $< -o $@

$(BUILD)/obj/examples/%.o: examples/%.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PUBLIC_CC) -c $< -o $@

COLLECTIVE_PERF := all_reduce reduce broadcast all_gather reduce_scatter alltoall
$(COLLECTIVE_PERF:%=$(BUILD)/bin/%_perf): $(call perf_objects,allreduce)
$(COLLECTIVE_PERF:%=$(BUILD)/bin/%_perf): private LINK_HVD += -ljansson
$(BUILD)/bin/codec_perf: $(call perf_objects,codec)
$(BUILD)/bin/model_perf: $(call perf_objects,model)
$(BUILD)/bin/model_perf: private LINK_HVD += -pthread
$(BUILD)/bin/dropin_perf: $(PRELOAD)
$(BUILD)/bin/dropin_perf: private LINK_HVD += -lhvd_preload -ldl
$(PERF_PROGRAMS): $(BUILD)/bin/%: $(BUILD)/obj/perf/%.o $(call perf_objects,common) $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) $(CUDA_LIBS) -lm -ldl -lrt -o $@

$(EXAMPLES): $(BUILD)/bin/%: $(BUILD)/obj/examples/%.o $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $< $(LINK_HVD) -lm -o $@

$(BUILD)/bin/own_codec: $(BUILD)/obj/examples/codec/own_codec.o $(EXAMPLE_CODEC) \
                        $(call kernel_objects,$(CUDA_SET),examples/codec/absmax.c) \
                        $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) $(CUDA_LIBS) -lm -ldl -lrt -o $@

# The build is a second make because the set-up may install the compiler that this one looked for.
# It has a folder of its own, since it leaves out what the demo cannot use.
demo:
	@.ci/setup demo
	@$(MAKE) $(ON_ALL_CORES) --silent BUILD='$(BUILD)/demo' KERNEL_BUILD='$(KERNEL_BUILD)' CUDA=0 \
	    THIS_CPU_ONLY=1 '$(BUILD)/demo/bin/all_reduce_perf'
	@BUILD='$(BUILD)/demo' MPIRUN='$(MPIRUN)' perf/demo
