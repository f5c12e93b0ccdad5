# make python-libraries  what the Python package carries, in $(PYTHON_LIB); setup.py asks for this
# make wheel             an sdist, and from it a manylinux wheel, in $(BUILD)/wheel
#
# Only src/net depends on the MPI, so the package has the rest once, as libhvd.so, and src/net once
# for each MPI. All of those have the soname libhvd_net.so, and Python loads one of them first.
#
# PYPI_MPICH is where pip has put the mpich package. OPEN_MPICC, if set, is an mpicc of Open MPI's.
# The tests leave both out, and then tests/python/python.mk provides that package.
.PHONY: python-libraries wheel
PYTHON_LIB := $(BUILD)/python/lib
PYTHON_OBJ := $(BUILD)/python/obj
ifndef PYPI_MPICH
PYPI_MPICH := $(BUILD)/pypi
PYPI_MPICH_READY := $(PYPI_MPICH)/complete
PATCHELF := $(PYPI_MPICH)/bin/patchelf
OPEN_MPICC := $(shell $(MPICC) --showme:version >/dev/null 2>&1 && echo $(MPICC))
endif
PATCHELF ?= patchelf

NET_SOURCES := $(wildcard src/net/*.c) src/base/error.c
NOT_FOR_PYTHON := src/api/hvd_init_comm.c $(wildcard src/dropin/*.c src/server/*.c)
CORE_OBJECTS := $(filter-out $(call product_objects,$(NET_SOURCES) $(NOT_FOR_PYTHON)),$(OBJECTS))
NET_LIBRARIES := libhvd_net.so libhvd_net.mpich.so $(if $(OPEN_MPICC),libhvd_net.openmpi.so)

python-libraries: $(addprefix $(PYTHON_LIB)/,libhvd.so $(NET_LIBRARIES))

# net_cc MPI-FLAGS: they come first, since CPPFLAGS may lead to the mpi.h of another MPI.
net_cc = $(CC) $1 $(C_RULES) -fvisibility=default $(WARNINGS) -DNDEBUG -Iinclude -I. $(CPPFLAGS) \
         $(CFLAGS) -MMD -MP -MT $@

$(PYTHON_OBJ)/mpich/%.o: %.c $(CONFIGURATION) $(PYTHON_LIB)/libhvd_mpich.so
	@mkdir -p $(@D)
	$(call net_cc,-I'$(PYPI_MPICH)/include') -c $< -o $@

$(PYTHON_OBJ)/openmpi/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(call net_cc,$(shell '$(OPEN_MPICC)' --showme:compile)) -c $< -o $@

# What passes between the two parts gets a prefix, or another library's `warning` could take its place.
$(PYTHON_OBJ)/prefixes: $(NET_SOURCES:%.c=$(PYTHON_OBJ)/mpich/%.o)
	nm --defined-only --extern-only --format=posix $^ | \
	    awk 'NF > 1 && !/^hvd_/ { print $$1, "hvd_net_" $$1 }' >$@

JOIN = $(LD) -r $(filter %.o,$^) -o $@ && objcopy --redefine-syms $(PYTHON_OBJ)/prefixes $@
$(PYTHON_OBJ)/core.o: $(OBJECT_LIST) $(CORE_OBJECTS) $(PYTHON_OBJ)/prefixes
	$(JOIN)
$(PYTHON_OBJ)/net.%.o: $(addprefix $(PYTHON_OBJ)/%/,$(NET_SOURCES:.c=.o)) $(PYTHON_OBJ)/prefixes
	$(JOIN)

LINK_FOR_PYTHON = $(CC) $(CFLAGS) -shared -Wl,--version-script,packaging/hvd.map -Wl,-Bsymbolic \
                  -Wl,-rpath,'$$ORIGIN' $^ -o $@

$(PYTHON_LIB)/libhvd.so: $(PYTHON_OBJ)/core.o $(PYTHON_LIB)/libhvd_net.so
	$(LINK_FOR_PYTHON) -Wl,-z,defs $(LIBS)

$(PYTHON_LIB)/libhvd_net.so: $(PYTHON_OBJ)/net.mpich.o $(PYTHON_LIB)/libhvd_mpich.so
	$(LINK_FOR_PYTHON) -Wl,-soname,libhvd_net.so -Wl,-z,defs -lm -ldl -pthread $(LDFLAGS)

# These name no MPI, since its soname differs from site to site.
$(PYTHON_LIB)/libhvd_net.%.so: $(PYTHON_OBJ)/net.%.o
	@mkdir -p $(@D)
	$(LINK_FOR_PYTHON) -Wl,-soname,libhvd_net.so -lm -ldl -pthread $(LDFLAGS)

# The package's own MPICH, under names that no site's MPI and no mpi4py will take for theirs. It runs
# on libfabric alone. UCX would install signal handlers and hook malloc as it loads, so an empty
# library stands in its place.
$(PYTHON_LIB)/libhvd_mpich.so: $(or $(PYPI_MPICH_READY),$(PYPI_MPICH)/lib/libmpi.so.12)
	@mkdir -p $(@D)
	cp '$(PYPI_MPICH)/lib/mpich/libfabric.so.1' $(@D)/libhvd_fabric.so
	$(PATCHELF) --set-soname libhvd_fabric.so $(@D)/libhvd_fabric.so
	cp '$(PYPI_MPICH)/lib/libmpi.so.12' $@
	nm --dynamic --undefined-only $@ | awk '/ uc[pst]_/ { print "void", $$2, "(void) { __builtin_trap(); }" }' | \
	    $(CC) -shared -fPIC -Wl,-soname,libhvd_no_ucx.so -xc - -o $(@D)/libhvd_no_ucx.so
	$(PATCHELF) $(foreach part,t s m,--remove-needed libuc$(part).so.0) $@
	$(PATCHELF) --replace-needed libucp.so.0 libhvd_no_ucx.so \
	    --replace-needed libfabric.so.1 libhvd_fabric.so $@
	$(PATCHELF) --set-soname $(@F) $@

# auditwheel adds hwloc, and finds the oldest glibc that will do. A wheel is for other machines, so it
# has the GPU's kernels unless CUDA=0 says otherwise.
WHEEL_TOOLS := $(abspath $(BUILD))/wheel-tools/bin
wheel:
	@rm -rf $(BUILD)/wheel
	@$(or $(PYTHON),python3) -m venv $(BUILD)/wheel-tools
	@$(WHEEL_TOOLS)/pip install --quiet build auditwheel patchelf
	CUDA=$(or $(CUDA),1) $(WHEEL_TOOLS)/python -m build --outdir $(BUILD)/wheel
	PATH=$(WHEEL_TOOLS):$$PATH auditwheel repair --wheel-dir $(BUILD)/wheel $(BUILD)/wheel/*.whl
	@rm $(BUILD)/wheel/*-linux_*.whl
