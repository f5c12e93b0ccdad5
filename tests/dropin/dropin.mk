# The programs for tests/dropin/launches. MPIFC is the Fortran wrapper of MPICC's MPI.
MPIFC ?= $(subst mpicc,mpif90,$(MPICC))
DROPIN := $(BUILD)/tests/dropin
DROPIN_OBJECTS := $(BUILD)/obj/tests/dropin
BINDINGS := MPIF_H USE_MPI USE_MPI_F08
HOST_GROUPS += dropin

.PHONY: dropin-tests
host-tests: dropin-tests
dropin-tests: $(PRELOAD) $(addprefix $(DROPIN)/,unchanged linked edited $(BINDINGS))

$(DROPIN)/linked: DROPIN_LIBS = -L$(BUILD)/lib -lhvd_preload -Wl,-rpath,'$$ORIGIN/../../lib'
$(DROPIN)/edited: DROPIN_LIBS = -L$(BUILD)/lib -lhvd -Wl,-rpath,'$$ORIGIN/../../lib'
$(DROPIN)/unchanged $(DROPIN)/linked: $(DROPIN_OBJECTS)/unchanged.o $(PRELOAD)
$(DROPIN)/edited: $(DROPIN_OBJECTS)/edited.o $(BUILD)/lib/libhvd.so
$(addprefix $(DROPIN)/,unchanged linked edited): $(DROPIN_OBJECTS)/sums.o
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(DROPIN_LIBS) -lm -pthread $(LDFLAGS) -o $@

# Without interfaces, gfortran objects to buffers of different types in one file.
$(BINDINGS:%=$(DROPIN)/%): tests/dropin/unchanged.F90 $(CONFIGURATION)
	@mkdir -p $(@D)
	$(MPIFC) -fallow-argument-mismatch -w -D$(@F) $< -o $@
