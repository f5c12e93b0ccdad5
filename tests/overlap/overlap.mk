$(BUILD)/tests/spoil.so: $(BUILD)/obj/tests/overlap/spoil.o
	@mkdir -p $(@D)
	$(CC) -shared $< -ldl -o $@

host-tests: $(BUILD)/tests/spoil.so
HOST_GROUPS += overlap
