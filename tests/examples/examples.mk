# The programs of tests/examples/launches: the suite's harness, around the example codec.
OWN_CODEC_SOURCES := $(wildcard tests/mpi/*.c) tests/examples/own_codec.c

$(BUILD)/tests/own-codec: $(OWN_CODEC_SOURCES:%.c=$(BUILD)/obj/%.o) $(EXAMPLE_CODEC) \
                          $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) -lm -pthread -o $@

$(BUILD)/tests/leak.so $(BUILD)/tests/trace.so: $(BUILD)/tests/%.so: $(BUILD)/obj/tests/examples/%.o
	@mkdir -p $(@D)
	$(MPICC) -shared $< -ldl -o $@

HOST_GROUPS += examples
host-tests: $(BUILD)/tests/own-codec $(BUILD)/tests/leak.so $(BUILD)/tests/trace.so
