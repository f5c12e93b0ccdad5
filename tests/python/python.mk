# make test-python   installs what is missing, then does `make check-python`
# make check-python  tests the Python package: on NumPy, with PyTorch, its launchers and its frameworks
# make headline      races that PyTorch's Gloo and PyPI's MPIs, and rewrites docs/performance.md
#
# TORCH_PYTHON names an interpreter that has the packages below. Without it, micromamba makes one, and
# makes it afresh when the lists change.
.PHONY: test-python check-python headline
TORCH_PACKAGES := python=3.12 pytorch-cpu=2.13 numpy psutil matplotlib-base pip mypy ruff pytest
PIP_PACKAGES := wrapt types-psutil transformers==5.27.* accelerate==1.16.* lightning==2.6.*
PYTHON_GROUPS ?= python launchers frameworks numpy
ifndef TORCH_PYTHON
TORCH_PYTHON := $(abspath $(BUILD))/torch/bin/python
TORCH_READY := $(BUILD)/torch/complete-$(firstword $(shell echo '$(TORCH_PACKAGES) $(PIP_PACKAGES)' | cksum))
endif
PIP_INSTALL = $(TORCH_PYTHON) -m pip install --quiet --root-user-action ignore --only-binary :all:

$(BUILD)/torch/complete-%:
	@command -v micromamba >/dev/null || { echo 'micromamba is needed to install PyTorch; put it' \
	    'on PATH, or set TORCH_PYTHON to an interpreter that has torch' >&2; exit 1; }
	@echo 'installing from conda-forge into $(@D): $(TORCH_PACKAGES)'
	@rm -rf $(@D)
	@micromamba create --yes --quiet --prefix $(abspath $(@D)) -c conda-forge $(TORCH_PACKAGES)
	@$(PIP_INSTALL) $(PIP_PACKAGES:%='%')
# conda-forge's would bring an MPI of its own. The wheel loads the default one.
ifeq ($(MPICC),mpicc)
	@$(PIP_INSTALL) mpi4py
endif
	@touch $@

# What pip would provide to build the package, apart from the interpreter, whose mpirun it would hide.
$(PYPI_MPICH_READY): pyproject.toml | $(TORCH_READY)
	@rm -rf $(@D)
	@$(PIP_INSTALL) --no-warn-script-location --ignore-installed --prefix $(@D) patchelf \
	    $$(grep -o 'mpich==[0-9.]*' pyproject.toml)
	@touch $@

check-python: $(BUILD)/lib/libhvd.so python-libraries $(TORCH_READY)
	@TORCH_PYTHON='$(TORCH_PYTHON)' $(RUN_TESTS) $(PYTHON_GROUPS)

test-python:
	@.ci/setup test
	@$(MAKE) $(ON_ALL_CORES) check-python

# Each in a folder of its own, since their files have the same names. Intel's is for x86 alone.
PEER_MPIS := $(addprefix $(BUILD)/peers/,openmpi mpich $(if $(filter avx2,$(SIMD_SETS)),impi-devel))
$(PEER_MPIS): | $(TORCH_READY)
	@$(PIP_INSTALL) --no-warn-script-location --ignore-installed --prefix $@ $(@F)

# A missed target does not stop the second comparison.
headline:
	@.ci/setup demo
	@$(MAKE) $(ON_ALL_CORES) --silent all $(TORCH_READY) $(PEER_MPIS)
	@export BUILD='$(BUILD)' MPICC='$(MPICC)' MPIRUN='$(MPIRUN)'; status=0; for what in peers sizes; do \
	    $(TORCH_PYTHON) perf/compare_$$what.py --write --mpi $(PEER_MPIS) || status=$$?; done; exit $$status

# The training benchmark compares the hook with it.
check-python: $(BUILD)/bin/all_reduce_perf
