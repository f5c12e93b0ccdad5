# libhvd_preload.so. It links neither MPI nor libhvd, and knows both by their sonames.
PRELOAD := $(BUILD)/lib/libhvd_preload.so
PRELOAD_OBJECTS := $(call product_objects,$(PRELOAD_SOURCES))
all: $(PRELOAD)

# The soname in libhvd.so's dynamic entry of the kind $(1) that starts with $(2).
soname = $(shell objdump -p $(BUILD)/lib/libhvd.so | awk '$$1 == "$(1)" && $$2 ~ /^$(2)/ { print $$2; exit }')
PRELOAD_CALLS := $(BUILD)/generated/preload_calls.inc
PRELOAD_CPPFLAGS = -I$(dir $(PRELOAD_CALLS)) -DMPI_SONAME='"$(call soname,NEEDED,libmpi[^f])"' \
                   -DHVD_SONAME='"$(call soname,SONAME,libhvd)"'

$(PRELOAD_CALLS): src/preload/calls.awk src/preload/calls.txt $(CONFIGURATION)
	@mkdir -p $(@D)
	$(MPICC) $(CPPFLAGS) -include mpi.h -E -P -x c /dev/null -o $@.mpi
	awk -f $< $@.mpi src/preload/calls.txt >$@

$(PRELOAD_OBJECTS): $(PRODUCT_OBJ)/%.o: %.c $(BUILD)/lib/libhvd.so $(PRELOAD_CALLS)
	@mkdir -p $(@D)
	$(PRODUCT_CC) $(PRELOAD_CPPFLAGS) -c $< -o $@

$(PRELOAD): $(PRELOAD_OBJECTS)
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F) -Wl,-z,defs $^ -pthread -ldl $(LDFLAGS) -o $@

tidy/src/preload/hooks.c: $(PRELOAD_CALLS)
tidy/src/preload/%: TIDY_FLAGS += -I$(dir $(PRELOAD_CALLS)) -DMPI_SONAME='"mpi"' -DHVD_SONAME='"hvd"'
