# make man  the man pages, in $(BUILD)/man. They need help2man, and programs that run on this machine.
#
# make install leaves them out if MAN is 0 or help2man is missing. MAN=1 insists.
.PHONY: man man-if-wanted

COMMANDS := $(shell sed -n 's/^const command command_\([a-z]*\) = .*/\1/p' $(CLI_SOURCES))
MAN_PAGES := hvd.1 $(COMMANDS:%=hvd-%.1) $(addsuffix .1,$(notdir $(PERF_PROGRAMS)))
WANTED_PAGES := $(if $(filter-out 0,$(or $(MAN),$(shell command -v help2man))),$(MAN_PAGES))
man_page = mkdir -p $(@D) && packaging/man-page $(VERSION) '$(or $2,hvd(1))' $< $1 >$@

man: $(MAN_PAGES:%=$(BUILD)/man/%)
man-if-wanted: $(WANTED_PAGES:%=$(BUILD)/man/%)
	@$(if $(WANTED_PAGES)$(MAN),,echo 'Man pages: left out, as help2man is missing')

$(BUILD)/man/hvd.1: $(BUILD)/bin/hvd packaging/man-page
	@$(call man_page,,$(patsubst %,hvd-%(1)$(comma),$(COMMANDS)) all_reduce_perf(1))
$(BUILD)/man/hvd-%.1: $(BUILD)/bin/hvd packaging/man-page
	@$(call man_page,$*)
$(BUILD)/man/%_perf.1: $(BUILD)/bin/%_perf packaging/man-page
	@$(call man_page)
