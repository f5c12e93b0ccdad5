# libhvd_preload.so. It links neither MPI nor libhvd, and knows both by their sonames.
PRELOAD := $(BUILD)/lib/libhvd_preload.so
PRELOAD_OBJECTS := $(call product_objects,$(PRELOAD_SOURCES))
all: $(PRELOAD)

# The soname in libhvd.so's dynamic entry of the kind $(1) that starts with $(2).
soname = $(shell objdump -p $(BUILD)/lib/libhvd.so | awk '$$1 == "$(1)" && $$2 ~ /^$(2)/ { print $$2; exit }')
LARGE_COUNTS = $(shell echo MPI_VERSION | $(MPICC) -include mpi.h -E -P -x c - | \
                       awk 'END { if ($$1 >= 4) print "-DHAVE_LARGE_COUNTS" }')
# Open MPI 5 has this call of MPI 4's, though it states an earlier version.
IDUP_WITH_INFO = $(shell $(MPICC) -include mpi.h -E -x c /dev/null | \
                         awk '/MPI_Comm_idup_with_info/ && !n++ { print "-DHAVE_IDUP_WITH_INFO" }')
PRELOAD_CPPFLAGS = $(LARGE_COUNTS) $(IDUP_WITH_INFO) -DMPI_SONAME='"$(call soname,NEEDED,libmpi)"' \
                   -DHVD_SONAME='"$(call soname,SONAME,libhvd)"'

$(PRELOAD_OBJECTS): $(PRODUCT_OBJ)/%.o: %.c $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(PRODUCT_CC) $(PRELOAD_CPPFLAGS) -c $< -o $@

$(PRELOAD): $(PRELOAD_OBJECTS)
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F) -Wl,-z,defs $^ -pthread -ldl $(LDFLAGS) -o $@

tidy/src/preload/%: TIDY_FLAGS += -DHAVE_LARGE_COUNTS -DHAVE_IDUP_WITH_INFO \
                                  -DMPI_SONAME='"mpi"' -DHVD_SONAME='"hvd"'
