# make install    into PREFIX, or BINDIR, INCLUDEDIR and LIBDIR; DESTDIR stages it elsewhere
# make uninstall  with the same variables
# make dist       the committed sources, as $(BUILD)/hvd-VERSION.tar.gz
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib

.PHONY: install uninstall dist

# These are written into the installed files, so they are absolute; a relative LIBDIR, such as
# lib64, is taken from PREFIX. A shell does not always expand the ~ in PREFIX=~/x.
prefix = $(abspath $(patsubst ~%,$(HOME)%,$(PREFIX)))
from_prefix = $(abspath $(if $(filter /% ~%,$1),$(patsubst ~%,$(HOME)%,$1),$(prefix)/$1))
folder = $(call from_prefix,$(patsubst $(PREFIX)/%,$(prefix)/%,$1))
bindir = $(call folder,$(BINDIR))
includedir = $(call folder,$(INCLUDEDIR))
libdir = $(call folder,$(LIBDIR))
relative = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$2' '$1')
CHECK_FOLDERS = $(foreach each,PREFIX BINDIR INCLUDEDIR LIBDIR, \
                  $(if $(word 2,$($(each))),$(error $(each) has a space, which LD_PRELOAD cannot take)))

PUBLIC_HEADERS := $(patsubst include/%,%,$(wildcard include/*.h include/hvd/*.h include/hvd/*/*.h))
# Each is filled in from packaging/NAME.in.
DESCRIPTIONS := pkgconfig/hvd.pc cmake/hvd/hvdConfig.cmake cmake/hvd/hvdConfigVersion.cmake

comma := ,
# The MPI that the library was built for, so that a static link needs no wrapper.
MPI_LIBS = $(filter -L% -l% -pthread,$(shell $(MPICC) -show))
STATIC_LIBS = $(strip $(filter-out -Wl$(comma)%,$(LIBS)) $(MPI_LIBS))
FILL = sed -e 's|@VERSION@|$(VERSION)|g' -e 's|@ABI@|$(ABI)|g' -e 's|@PREFIX@|$(prefix)|g' \
           -e 's|@INCLUDEDIR@|$(patsubst $(prefix)/%,$${prefix}/%,$(includedir))|g' \
           -e 's|@LIBDIR@|$(patsubst $(prefix)/%,$${prefix}/%,$(libdir))|g' \
           -e 's|@INCLUDE_FROM_LIB@|$(call relative,$(includedir),$(libdir))|g' \
           -e 's|@RPATH@|$(if $(filter /usr,$(prefix)),, -Wl$(comma)-rpath$(comma)$${libdir})|g' \
           -e 's|@STATIC_LIBS@|$(STATIC_LIBS)|g'

# The command itself goes under LIBDIR, from where it finds the preload whatever LIBDIR is, and
# wherever the tree is moved.
install: library $(BUILD)/bin/hvd $(BUILD)/lib/libhvd_preload.so
	$(CHECK_FOLDERS)
	install -d '$(DESTDIR)$(bindir)' '$(DESTDIR)$(includedir)' \
	    $(foreach each,hvd pkgconfig cmake/hvd,'$(DESTDIR)$(libdir)/$(each)')
	@set -e; for each in $(PUBLIC_HEADERS); do \
	    install -D -m 644 include/$$each '$(DESTDIR)$(includedir)'/$$each; \
	done
	install -m 644 $(BUILD)/lib/libhvd.a '$(DESTDIR)$(libdir)'
	install $(BUILD)/lib/$(SHARED_FILE) $(BUILD)/lib/libhvd_preload.so '$(DESTDIR)$(libdir)'
	ln -sf $(SHARED_FILE) '$(DESTDIR)$(libdir)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(libdir)/libhvd.so'
	install $(BUILD)/bin/hvd '$(DESTDIR)$(libdir)/hvd'
	ln -sfr '$(DESTDIR)$(libdir)/hvd/hvd' '$(DESTDIR)$(bindir)/hvd'
	@set -e; for each in $(DESCRIPTIONS); do \
	    $(FILL) "packaging/$${each##*/}.in" >'$(DESTDIR)$(libdir)'/$$each; \
	    chmod 644 '$(DESTDIR)$(libdir)'/$$each; \
	done

uninstall:
	$(CHECK_FOLDERS)
	rm -f '$(DESTDIR)$(bindir)/hvd' $(PUBLIC_HEADERS:%='$(DESTDIR)$(includedir)/%') \
	    $(foreach each,libhvd.a libhvd.so $(SONAME) $(SHARED_FILE) libhvd_preload.so hvd/hvd \
	        $(DESCRIPTIONS),'$(DESTDIR)$(libdir)/$(each)')
	@for each in $(foreach sub,hvd cmake/hvd,'$(DESTDIR)$(libdir)/$(sub)') \
	    $(foreach sub,hvd/lanes hvd,'$(DESTDIR)$(includedir)/$(sub)'); do \
	    [ ! -d "$$each" ] || rmdir --ignore-fail-on-non-empty "$$each"; \
	done

dist:
	@[ -e .git ] || { echo 'make dist needs a git clone' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'make dist: changes that are not committed are left out' >&2
	@mkdir -p $(BUILD)
	git archive --prefix=hvd-$(VERSION)/ -o $(BUILD)/hvd-$(VERSION).tar.gz HEAD
