# The programs of tests/adopt/launches.
ADOPT_PROGRAMS := $(addprefix $(BUILD)/tests/adopt-,sums late)
ADOPT_UNITS := $(addprefix $(BUILD)/tests/adopt-,measure verdict)

$(ADOPT_PROGRAMS): $(BUILD)/tests/adopt-%: $(BUILD)/obj/tests/adopt/%.o
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lm $(LDFLAGS) -o $@

$(ADOPT_UNITS): $(BUILD)/tests/adopt-%: $(BUILD)/obj/tests/adopt/%.o $(OBJECTS)
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $^ -lcmocka $(LIBS) -o $@

HOST_GROUPS += adopt
host-tests: $(ADOPT_PROGRAMS) $(ADOPT_UNITS)
