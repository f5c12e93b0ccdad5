# The programs of tests/examples/launches: the suite's harness, around the example codec.
OWN_CODEC_SOURCES := $(wildcard tests/mpi/*.c) tests/examples/own_codec.c

$(BUILD)/tests/own-codec: $(OWN_CODEC_SOURCES:%.c=$(BUILD)/obj/%.o) $(EXAMPLE_CODEC) \
                          $(BUILD)/lib/libhvd.so
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(filter %.o,$^) $(LINK_HVD) -lm -pthread -o $@

$(BUILD)/tests/leak.so: $(BUILD)/obj/tests/examples/leak.o
	@mkdir -p $(@D)
	$(CC) -shared $< -ldl -o $@

HOST_GROUPS += examples
host-tests: $(BUILD)/tests/own-codec $(BUILD)/tests/leak.so
