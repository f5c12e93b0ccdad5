# The programs for tests/dropin/launches. MPIFC is the Fortran wrapper of MPICC's MPI.
MPIFC ?= $(subst mpicc,mpif90,$(MPICC))
DROPIN := $(BUILD)/tests/dropin
DROPIN_OBJECTS := $(BUILD)/obj/tests/dropin
BINDINGS := MPIF_H USE_MPI USE_MPI_F08
HOST_GROUPS += dropin

.PHONY: dropin-tests
host-tests: dropin-tests
DROPIN_PROGRAMS := $(addprefix $(DROPIN)/,unchanged linked profiled profiled_statically edited \
                                          correct correct_linked correct_edited collectives deferred)
dropin-tests: $(PRELOAD) $(DROPIN_PROGRAMS) $(BINDINGS:%=$(DROPIN)/%) \
              $(BINDINGS:%=$(DROPIN)/collectives_%)

$(DROPIN)/linked $(DROPIN)/correct_linked: \
    DROPIN_LIBS = -L$(BUILD)/lib -lhvd_preload -Wl,-rpath,'$$ORIGIN/../../lib'
$(DROPIN)/edited $(DROPIN)/correct_edited: \
    DROPIN_LIBS = -L$(BUILD)/lib -lhvd -Wl,-rpath,'$$ORIGIN/../../lib'
$(DROPIN)/profiled: DROPIN_LIBS = -L$(DROPIN) -lprofiler -Wl,-rpath,'$$ORIGIN'
$(addprefix $(DROPIN)/,unchanged linked profiled profiled_statically): \
    $(DROPIN_OBJECTS)/unchanged.o $(PRELOAD)
$(DROPIN)/profiled_statically: $(DROPIN_OBJECTS)/profiler.o
$(DROPIN)/profiled: $(DROPIN)/libprofiler.so
$(DROPIN)/correct $(DROPIN)/correct_linked: $(DROPIN_OBJECTS)/correct.o $(PRELOAD)
$(DROPIN)/edited $(DROPIN)/correct_edited: $(DROPIN)/%: $(DROPIN_OBJECTS)/%.o $(BUILD)/lib/libhvd.so
$(DROPIN)/collectives $(DROPIN)/deferred: $(DROPIN)/%: $(DROPIN_OBJECTS)/%.o
$(DROPIN_PROGRAMS): $(DROPIN_OBJECTS)/sums.o
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(DROPIN_LIBS) -lm -ldl -pthread $(LDFLAGS) -o $@

$(DROPIN_OBJECTS)/correct_edited.o: tests/dropin/correct.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(PRIVATE_CC) -DEDITED -c $< -o $@

$(DROPIN)/libprofiler.so: $(DROPIN_OBJECTS)/profiler.o
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) -shared $< $(LDFLAGS) -o $@

# Without interfaces, gfortran objects to buffers of different types in one file.
FORTRAN = mkdir -p $(@D) && $(MPIFC) -fallow-argument-mismatch -ffree-line-length-none -w -D$* $< -o $@
$(BINDINGS:%=$(DROPIN)/%): $(DROPIN)/%: tests/dropin/unchanged.F90 $(CONFIGURATION)
	$(FORTRAN)
$(BINDINGS:%=$(DROPIN)/collectives_%): $(DROPIN)/collectives_%: tests/dropin/collectives.F90 $(CONFIGURATION)
	$(FORTRAN)
