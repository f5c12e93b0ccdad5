# make install    into PREFIX, or the folders below; DESTDIR stages it elsewhere
# make uninstall  with the same variables
# make dist       the committed sources, as $(BUILD)/hvd-VERSION.tar.gz
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man
MODULEDIR ?= $(PREFIX)/share/modulefiles
STRIP ?= strip

.PHONY: install uninstall dist

# These are written into the installed files, so they are absolute; a relative LIBDIR, such as
# lib64, is taken from PREFIX. A shell does not always expand the ~ in PREFIX=~/x.
prefix = $(abspath $(patsubst ~%,$(HOME)%,$(PREFIX)))
from_prefix = $(abspath $(if $(filter /% ~%,$1),$(patsubst ~%,$(HOME)%,$1),$(prefix)/$1))
folder = $(call from_prefix,$(patsubst $(PREFIX)/%,$(prefix)/%,$1))
bindir = $(call folder,$(BINDIR))
includedir = $(call folder,$(INCLUDEDIR))
libdir = $(call folder,$(LIBDIR))
mandir = $(call folder,$(MANDIR))
moduledir = $(call folder,$(MODULEDIR))
relative = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$2' '$1')
CHECK_FOLDERS = $(foreach each,PREFIX BINDIR INCLUDEDIR LIBDIR, \
                  $(if $(word 2,$($(each))),$(error $(each) has a space, which LD_PRELOAD cannot take))) \
                $(foreach each,MANDIR MODULEDIR SITE_PROFILE, \
                  $(if $(word 2,$($(each))),$(error $(each) has a space, which make cannot take)))

PUBLIC_HEADERS := $(patsubst include/%,%,$(wildcard include/*.h include/hvd/*.h include/hvd/*/*.h))
# Each is filled in from packaging/NAME.in.
DESCRIPTIONS := pkgconfig/hvd.pc cmake/hvd/hvdConfig.cmake cmake/hvd/hvdConfigVersion.cmake
MODULEFILE := halved/$(VERSION)
PROGRAMS := hvd $(notdir $(PERF_PROGRAMS))

comma := ,
# The MPI that the library was built for, so that a static link needs no wrapper. Intel's puts its
# folders in quotes, which CMake would take for the end of a string.
MPI_LIBS = $(filter -L% -l% -pthread,$(subst ",,$(shell $(MPICC) -show)))
STATIC_LIBS = $(strip $(filter-out -Wl$(comma)%,$(LIBS)) $(MPI_LIBS))
FILL = sed -e 's|@VERSION@|$(VERSION)|g' -e 's|@ABI@|$(ABI)|g' -e 's|@PREFIX@|$(prefix)|g' \
           -e 's|@INCLUDEDIR@|$(patsubst $(prefix)/%,$${prefix}/%,$(includedir))|g' \
           -e 's|@LIBDIR@|$(patsubst $(prefix)/%,$${prefix}/%,$(libdir))|g' \
           -e 's|@INCLUDE_FROM_LIB@|$(call relative,$(includedir),$(libdir))|g' \
           -e 's|@RPATH@|$(if $(filter /usr,$(prefix)),, -Wl$(comma)-rpath$(comma)$${libdir})|g' \
           -e 's|@STATIC_LIBS@|$(STATIC_LIBS)|g' -e 's|@BIN_PATH@|$(bindir)|g' \
           -e 's|@INCLUDE_PATH@|$(includedir)|g' -e 's|@LIB_PATH@|$(libdir)|g' \
           -e 's|@MAN_PATH@|$(mandir)|g' -e 's|@MPI_MODULE@|$(MPI_MODULE)|g' \
           -e 's|@SITE_PROFILE@|$(if $(SITE_PROFILE),$(call folder,$(SITE_PROFILE)))|g'
INSTALL_STRIPPED = install --strip --strip-program='$(STRIP)'

include packaging/man.mk

# The programs themselves go under LIBDIR, from where they find the libraries whatever LIBDIR is,
# and wherever the tree is moved.
install: library $(PROGRAMS:%=$(BUILD)/bin/%) $(BUILD)/lib/libhvd_preload.so man-if-wanted
	$(CHECK_FOLDERS)
	install -d '$(DESTDIR)$(bindir)' '$(DESTDIR)$(includedir)' '$(DESTDIR)$(moduledir)/halved' \
	    $(foreach each,hvd pkgconfig cmake/hvd,'$(DESTDIR)$(libdir)/$(each)')
	@set -e; for each in $(PUBLIC_HEADERS); do \
	    install -D -m 644 include/$$each '$(DESTDIR)$(includedir)'/$$each; \
	done
	install -m 644 $(BUILD)/lib/libhvd.a '$(DESTDIR)$(libdir)'
	$(STRIP) --strip-debug '$(DESTDIR)$(libdir)/libhvd.a'
	$(INSTALL_STRIPPED) $(BUILD)/lib/$(SHARED_FILE) $(BUILD)/lib/libhvd_preload.so '$(DESTDIR)$(libdir)'
	ln -sf $(SHARED_FILE) '$(DESTDIR)$(libdir)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(libdir)/libhvd.so'
	$(INSTALL_STRIPPED) $(PROGRAMS:%=$(BUILD)/bin/%) '$(DESTDIR)$(libdir)/hvd'
	@ln -sfr $(PROGRAMS:%='$(DESTDIR)$(libdir)/hvd/%') '$(DESTDIR)$(bindir)'
	@set -e; for each in $(WANTED_PAGES); do \
	    install -D -m 644 $(BUILD)/man/$$each '$(DESTDIR)$(mandir)'/man1/$$each; \
	done
	@$(FILL) packaging/modulefile.in >'$(DESTDIR)$(moduledir)/$(MODULEFILE)'
	@chmod 644 '$(DESTDIR)$(moduledir)/$(MODULEFILE)'
	@set -e; for each in $(DESCRIPTIONS); do \
	    $(FILL) "packaging/$${each##*/}.in" >'$(DESTDIR)$(libdir)'/$$each; \
	    chmod 644 '$(DESTDIR)$(libdir)'/$$each; \
	done

uninstall:
	$(CHECK_FOLDERS)
	rm -f $(PROGRAMS:%='$(DESTDIR)$(bindir)/%') $(PUBLIC_HEADERS:%='$(DESTDIR)$(includedir)/%') \
	    $(MAN_PAGES:%='$(DESTDIR)$(mandir)/man1/%') '$(DESTDIR)$(moduledir)/$(MODULEFILE)' \
	    $(foreach each,libhvd.a libhvd.so $(SONAME) $(SHARED_FILE) libhvd_preload.so \
	        $(PROGRAMS:%=hvd/%) $(DESCRIPTIONS),'$(DESTDIR)$(libdir)/$(each)')
	@for each in $(foreach sub,hvd cmake/hvd,'$(DESTDIR)$(libdir)/$(sub)') \
	    '$(DESTDIR)$(moduledir)/halved' \
	    $(foreach sub,hvd/lanes hvd,'$(DESTDIR)$(includedir)/$(sub)'); do \
	    [ ! -d "$$each" ] || rmdir --ignore-fail-on-non-empty "$$each"; \
	done

dist:
	@[ -e .git ] || { echo 'make dist needs a git clone' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'make dist: changes that are not committed are left out' >&2
	@mkdir -p $(BUILD)
	git archive --prefix=hvd-$(VERSION)/ -o $(BUILD)/hvd-$(VERSION).tar.gz HEAD
