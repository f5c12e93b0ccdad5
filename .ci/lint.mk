# make lint         clang-format, clang-tidy, shellcheck, ruff, and mypy where it needs no torch
# make lint-layers  that includes point down the layers of docs/architecture.md
# make lint/FILE    the same on one file
# make lint-python  ruff on all Python, and mypy with torch, as tests/python/python.mk provides it
# make compile_commands.json  writes down the flags with which each file is checked, for an editor
#
# A folder that needs more flags adds them:  tidy/FOLDER/%: TIDY_FLAGS += -DSOMETHING
LINT_FOLDERS := $(wildcard .ci collectives compress examples include packaging perf src tests)
LINT_CODE := $(sort $(shell find $(LINT_FOLDERS) -name '*.[ch]' -o -name '*.[ch]pp'))
LINT_SCRIPTS := $(sort $(shell grep -rlE '^.(!/.*sh| shellcheck shell=bash.*)$$' $(LINT_FOLDERS)))
LINT_PYTHON := $(sort setup.py $(shell find $(LINT_FOLDERS) -name '*.py'))
RUFF ?= ruff
MYPY ?= mypy
# Tests need no annotations, and setuptools has none.
TYPED_PYTHON := $(filter-out tests/% setup.py,$(LINT_PYTHON))
NEEDS_TORCH := src/python/% examples/% perf/training/% perf/compare_training.py perf/compare_losses.py \
               perf/compare_gpu_step.py perf/peers/__main__.py
PLAIN_PYTHON := $(filter-out $(NEEDS_TORCH),$(TYPED_PYTHON))
MYPY_FLAGS := --strict --no-error-summary
# Headers are checked through the files that include them. Without a toolkit, code that needs
# CUDA's headers is only formatted.
NEEDS_CUDA := $(DEVICE_SOURCES) $(filter tests/sim/%,$(LINT_CODE))
TIDY_SOURCES := $(filter-out $(if $(HAVE_CUDA),,$(NEEDS_CUDA)),$(filter %.c %.cpp,$(LINT_CODE)))
# A kernel's builds differ only in the header of their lane set, so one kernel stands for all.
TIDY_SIMD := $(SIMD_SETS:%=tidy-%/compress/codecs/bf16.c)

TIDY_LANGUAGE = $(C_RULES)
TIDY_FLAGS = $(TIDY_LANGUAGE) $(WARNINGS) -Iinclude -I. $(CPPFLAGS) $(CUDA_CPPFLAGS) \
             $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MPICC) -show)))
tidy/%.cpp: TIDY_LANGUAGE = -std=c++17
# Findings go to stdout; stderr only counts those hidden in system headers.
TIDY = clang-tidy --quiet $* -- $(TIDY_FLAGS) -fno-caret-diagnostics

LINT_TARGETS := $(addprefix lint/,$(LINT_CODE) $(LINT_SCRIPTS) $(LINT_PYTHON))
.PHONY: lint lint-layers lint-python mypy mypy-torch $(LINT_TARGETS) $(LINT_PYTHON:%=ruff/%) \
        $(TIDY_SOURCES:%=tidy/%) $(TIDY_SIMD)
lint: lint-layers $(LINT_TARGETS)
lint-python: $(LINT_PYTHON:%=ruff/%) mypy-torch

lint-layers:
	@python3 .ci/layers.py

$(LINT_CODE:%=lint/%): lint/%:
	@clang-format --dry-run --Werror $*
$(LINT_SCRIPTS:%=lint/%): lint/%:
	@shellcheck --external-sources $*
$(LINT_PYTHON:%=lint/%): lint/%: ruff/%
$(LINT_PYTHON:%=ruff/%): ruff/%:
	@$(RUFF) check --quiet --no-cache $*
	@$(RUFF) format --quiet --no-cache --diff $*
$(PLAIN_PYTHON:%=lint/%): mypy
mypy:
	@$(MYPY) $(MYPY_FLAGS) --cache-dir $(BUILD)/mypy $(PLAIN_PYTHON)
mypy-torch: $(TORCH_READY)
	@$(TORCH_PYTHON) -m mypy $(MYPY_FLAGS) --cache-dir $(BUILD)/mypy-torch $(TYPED_PYTHON)

$(TIDY_SOURCES:%=lint/%): lint/%: tidy/%
$(TIDY_SOURCES:%=tidy/%): tidy/%:
	@$(TIDY)
define tidy_simd_rule
$(patsubst tidy-$1/%,lint/%,$(filter tidy-$1/%,$(TIDY_SIMD))): lint/%: tidy-$1/%
$(filter tidy-$1/%,$(TIDY_SIMD)): tidy-$1/%:
	@$$(TIDY) $(LANE_FLAGS_$1)
endef
$(foreach set,$(SIMD_SETS),$(eval $(call tidy_simd_rule,$(set))))

DESCRIBE = jq --null-input '{directory: "$(CURDIR)", file: "$*", arguments: $$ARGS.positional}' \
           --args -- cc $(TIDY_FLAGS) -c $*
compile_commands.json: FORCE
	@$(MAKE) --silent --no-print-directory -j1 TIDY='$$(DESCRIBE)' $(TIDY_SOURCES:%=tidy/%) >$@.parts
	@jq --slurp . $@.parts >$@ && rm $@.parts
