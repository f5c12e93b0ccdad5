# The programs of tests/adopt/launches.
$(BUILD)/tests/adopt-sums: $(BUILD)/obj/tests/adopt/sums.o
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lm $(LDFLAGS) -o $@

$(BUILD)/tests/adopt-measure: $(BUILD)/obj/tests/adopt/measure.o $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lcmocka $(LIBS) -o $@

HOST_GROUPS += adopt
host-tests: $(BUILD)/tests/adopt-sums $(BUILD)/tests/adopt-measure
