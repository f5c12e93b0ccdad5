# The program of tests/startup/launches.
$(BUILD)/tests/startup: $(BUILD)/obj/tests/startup/startup.o $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $< $(LINK_HVD) -ldl -o $@

HOST_GROUPS += startup
host-tests: $(BUILD)/tests/startup
