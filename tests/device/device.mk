# The suite under mpirun on device buffers, with the cases that only a GPU has, against real CUDA.
# `make gpu-tests` only builds; `make gpu-check STEPS=kernels` picks steps, and TORCH_PYTHON adds
# those with PyTorch. `make gpu-kit` packs all that a bare machine needs for them.
DEVICE_SUITE_SOURCES := $(SUITE_SOURCES) $(wildcard tests/device/*.c)
.PHONY: gpu-tests gpu-check gpu-kit

ifeq ($(HAVE_CUDA),1)
$(BUILD)/obj/%.device.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) $(CUDA_CPPFLAGS) -DTEST_DEVICE -c $< -o $@

$(BUILD)/tests/device-suite: $(DEVICE_SUITE_SOURCES:%.c=$(BUILD)/obj/%.device.o) \
                             $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) $(CUDA_LIBS) -ldl -lrt -lm -o $@

gpu-tests: all $(BUILD)/tests/device-suite
# Built where there is no GPU too, so that it cannot drift from CUDA's real headers.
check check-slow: gpu-tests
else
gpu-tests:
	$(error the GPU tests need the CUDA toolkit. $(CUDA_SUMMARY))
endif

gpu-check: gpu-tests $(if $(TORCH_READY),,python-libraries)
	@BUILD='$(BUILD)' MPIRUN='$(MPIRUN)' tests/device/gpu-check $(STEPS)

gpu-kit:
	@.ci/setup demo
	@tests/device/kit/pack '$(BUILD)/gpu-kit'
