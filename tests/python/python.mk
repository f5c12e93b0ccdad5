# make test-python   installs what is missing, then tests the Python package
#
# TORCH_PYTHON names an interpreter that has torch; without it, one is made under $(BUILD).
.PHONY: test-python check-python
TORCH_PYTHON ?= $(abspath $(BUILD))/torch/bin/python

check-python: $(BUILD)/lib/libhvd.so
	@TORCH_PYTHON='$(TORCH_PYTHON)' $(RUN_TESTS) python

test-python: check-python
