AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(LIBRARIES_CFLAGS)
base_cflags = -std=gnu11 -Wall -Wextra $(WERROR_CFLAGS)
AM_CFLAGS = $(base_cflags) $(SANITIZER_CFLAGS)

moduledir = $(pkglibdir)
gdbscriptdir = $(pkgdatadir)/gdbinit
loaderdir = $(pkgdatadir)/auto-load
completiondir = $(datadir)/bash-completion/completions

noinst_LIBRARIES = libpyframes.a
libpyframes_a_SOURCES =
include analysis/sources.am
include cuda/sources.am
include debugger/sources.am
include doctor/sources.am
include report/sources.am
include unwinder/sources.am

# $(call relative,FROM,TO): an installation finds its parts from one another, so that it can move.
relative = $$(realpath -m -s --relative-to="$(1)" "$(2)")

bin_PROGRAMS = cli/pyframes
cli_pyframes_CPPFLAGS = $(AM_CPPFLAGS) -DINSTALLED_SCRIPT='"$(gdbscriptdir)/pyframes"' \
	-DSCRIPT_FROM_PROGRAM="\"$(call relative,$(bindir),$(gdbscriptdir))/pyframes\"" \
	-DMODULES_FROM_PROGRAM="\"$(call relative,$(bindir),$(moduledir))\""
cli_pyframes_LDADD = libpyframes.a $(LIBRARIES_LIBS)
include cli/sources.am
include collect/sources.am
include supervise/sources.am
# These hold the installed paths, which follow the prefix.
cli/launch/pyframes-script_path.$(OBJEXT) cli/launch/pyframes-preload.$(OBJEXT): Makefile

# -fexceptions: on Ctrl-C, the debugger throws through the module's callbacks.
# nodelete: the script unloads and loads the module in order to call it.
module_PROGRAMS = jit-reader/pyframes-reader.so
jit_reader_pyframes_reader_so_CFLAGS = $(base_cflags) -fPIC -fexceptions -fvisibility=hidden
jit_reader_pyframes_reader_so_LDFLAGS = -shared -Wl,-z,defs,-z,nodelete,--as-needed \
	-Wl,--version-script=$(srcdir)/jit-reader/exports.map
include jit-reader/sources.am

# -fno-builtin-malloc: the compiler must not turn a part of calloc() into a call of it.
# -z now: a lazy binding would run the loader inside malloc().
guarddir = $(moduledir)/guard
guard_PROGRAMS = guard/pyframes-guard.so
guard_pyframes_guard_so_CFLAGS = $(base_cflags) -fPIC -fvisibility=hidden -fno-builtin-malloc -fno-strict-aliasing
guard_pyframes_guard_so_LDFLAGS = -shared -pthread -Wl,-z,defs,-z,now,--as-needed,-Bsymbolic-functions
guard_pyframes_guard_so_LDADD = -ldl
include guard/sources.am
guardhookdir = $(guarddir)/python
guardinfodir = $(guardhookdir)/pyframes_guard-1.dist-info
dist_guardhook_DATA = guard/python/pyframes_guard.py
dist_guardinfo_DATA = guard/python/pyframes_guard-1.dist-info/METADATA \
	guard/python/pyframes_guard-1.dist-info/entry_points.txt

# Each byte of a script costs the debugger time, so what it reads has no comments or indents.
script_names = start commands control adapter py-commands py-help
gdbscript_DATA = $(script_names:%=gdbinit/lean/%.gdb)
gdbinit/lean/%.gdb: gdbinit/%.gdb
	$(AM_V_GEN)$(MKDIR_P) gdbinit/lean && $(SED) -e 's/^ *//' -e '/^#/d' -e '/^$$/d' $< >$@

dist_man_MANS = docs/pyframes.1
dist_completion_DATA = cli/completion/pyframes

# $(call write_script,OWN_DIR,MODULE_DIR,SCRIPT_DIR,LOADER_DIR,PROGRAM_DIR)
write_script = $(SED) -e 's|[@]owndir@|$(1)|' -e 's|[@]moduledir@|$(2)|' -e 's|[@]scriptdir@|$(3)|' \
	-e 's|[@]loaderdir@|$(4)|' -e "s|[@]to_module@|$(call relative,$(1),$(2))|" \
	-e "s|[@]to_scripts@|$(call relative,$(1),$(3))|" -e "s|[@]to_loader@|$(call relative,$(1),$(4))|" \
	-e "s|[@]to_program@|$(call relative,$(1),$(5))|" \
	-e 's/^ *//' -e '1!{/^\#/d}' $(srcdir)/gdbinit/pyframes.in

# The debugger looks a library's script up by the library's real path. Before glibc 2.34, that has
# the version in it.
loader_folders = /lib /lib64 /usr/lib /usr/lib64 /lib/$(host_cpu)-linux-gnu /usr/lib/$(host_cpu)-linux-gnu
loader_name = $(if $(filter aarch64,$(host_cpu)),ld-linux-aarch64.so.1,ld-linux-x86-64.so.2)
loader_names = $(loader_name) $(foreach minor,17 26 27 28 31,ld-2.$(minor).so)
loaders = $(foreach folder,$(loader_folders),$(addprefix $(folder)/,$(loader_names))) \
	$$(readlink -e /lib64/$(loader_name) /lib/$(loader_name))
copy_loader_script = for loader in $(loaders); do $(MKDIR_P) "$(1)$$(dirname $$loader)" && \
	$(INSTALL_DATA) $(srcdir)/gdbinit/loader.gdb "$(1)$$loader-gdb.gdb" || exit; done

# What makes the build tree work uninstalled.
noinst_DATA = gdbinit/pyframes
built = $(abs_builddir)/gdbinit
gdbinit/pyframes: gdbinit/pyframes.in gdbinit/loader.gdb Makefile
	$(AM_V_GEN)$(MKDIR_P) gdbinit jit-reader cli guard/built && \
	$(call copy_loader_script,gdbinit/auto-load) && \
	rm -f jit-reader/pyframes cli/pyframes-gdb guard/built/python && \
	$(LN_S) "$(abs_srcdir)/guard/python" guard/built/python && \
	$(LN_S) ../cli/pyframes jit-reader/pyframes && $(LN_S) pyframes cli/pyframes-gdb && \
	$(call write_script,$(built),$(abs_builddir)/jit-reader,$(built)/lean,$(built)/auto-load,$(abs_builddir)/cli) >$@

CLEANFILES = gdbinit/pyframes jit-reader/pyframes cli/pyframes-gdb
clean-local:
	rm -rf build/fuzz guard/built gdbinit/auto-load gdbinit/lean

install-data-hook:
	$(call write_script,$(gdbscriptdir),$(moduledir),$(gdbscriptdir),$(loaderdir),$(bindir)) \
		>"$(DESTDIR)$(gdbscriptdir)/pyframes"
	chmod 644 "$(DESTDIR)$(gdbscriptdir)/pyframes"
	$(call copy_loader_script,$(DESTDIR)$(loaderdir))
	rm -f "$(DESTDIR)$(moduledir)/pyframes"
	$(LN_S) "$(call relative,$(moduledir),$(bindir))/pyframes" "$(DESTDIR)$(moduledir)/pyframes"

install-exec-hook:
	cd "$(DESTDIR)$(bindir)" && rm -f pyframes-gdb && $(LN_S) pyframes pyframes-gdb

uninstall-local:
	rm -f "$(DESTDIR)$(bindir)/pyframes-gdb" "$(DESTDIR)$(moduledir)/pyframes" \
		"$(DESTDIR)$(gdbscriptdir)/pyframes"
	rm -rf "$(DESTDIR)$(loaderdir)" "$(DESTDIR)$(guardhookdir)/__pycache__"

check_PROGRAMS = testsuite/unit/evaluate
testsuite_unit_evaluate_LDADD = libpyframes.a $(LIBRARIES_LIBS)
if HAVE_CMOCKA
check_PROGRAMS += testsuite/unit/unit-tests
testsuite_unit_unit_tests_SOURCES = testsuite/unit/unit.h testsuite/unit/main.c testsuite/unit/evaluator.c \
	testsuite/unit/import.c testsuite/unit/parsers.c testsuite/unit/redact.c testsuite/unit/wait_graph.c
testsuite_unit_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
testsuite_unit_unit_tests_LDADD = libpyframes.a $(LIBRARIES_LIBS) $(CMOCKA_LIBS)
endif

# The distribution's Python, which has its pytest.
PYTEST_INTERPRETER = /usr/bin/python3
# scripts/test empties this, for the whole suite.
CHECKED = quick
check-local: $(check_PROGRAMS)
	@test -x testsuite/unit/unit-tests || { echo "cmocka is missing: install libcmocka-dev, and configure again" >&2; exit 1; }
	testsuite/unit/unit-tests
	$(in_build) $(PYTEST_INTERPRETER) -m pytest \
		"$(srcdir)/testsuite/$(CHECKED)" $(PYTEST_FLAGS)

in_build = PYFRAMES_BUILD="$(abs_builddir)" PYTHONDONTWRITEBYTECODE=1
.PHONY: bench check-gpu
check-gpu: all
	$(in_build) "$${PYFRAMES_GPU_PYTHON:-python3}" "$(srcdir)/testsuite/check_gpu.py" \
		"build/gpu-checks-$$(date +%Y%m%d-%H%M%S)"

# BENCH names the parts to run; all of them by default.
bench: all
	$(srcdir)/scripts/install-packages --test
	$(srcdir)/scripts/install-matrix >/dev/null
	$(srcdir)/scripts/install-matrix $(srcdir)/bench/peers.txt >/dev/null
	$(in_build) PYTHONPATH="$(srcdir)/testsuite" $(PYTEST_INTERPRETER) $(srcdir)/bench/run.py $(BENCH)

# For testsuite/fuzzing.py.
fuzzed_sources = $(filter %.c,$(libpyframes_a_SOURCES)) \
	$(filter-out %.h %/attach_timer.c %/link.c %/slots.c,$(jit_reader_pyframes_reader_so_SOURCES)) \
	$(addprefix testsuite/fuzz/,fuzzer.c memory.c wire.c)
fuzz_flags = -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DARENA_SEPARATE_BLOCKS
build/fuzz/%.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && clang -std=gnu11 $(DEFS) $(AM_CPPFLAGS) -I. $(fuzz_flags) \
		-fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@
build/fuzz/fuzzer: $(fuzzed_sources:%.c=build/fuzz/%.o)
	$(AM_V_CCLD)clang $(fuzz_flags) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES_LIBS) \
		-Wl,--wrap=target_read_integer,--wrap=target_pointer
-include $(wildcard $(fuzzed_sources:%.c=build/fuzz/%.d))

EXTRA_DIST = HACKING NEWS README.md bench/. docs gdbinit/pyframes.in gdbinit/loader.gdb \
	$(script_names:%=gdbinit/%.gdb) jit-reader/exports.map packaging pyproject.toml scripts \
	testsuite

dist-hook:
	cd "$(distdir)" && chmod -R u+w testsuite && \
	find testsuite \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \
		-o -name unit-tests -o -name evaluate \) -prune -exec rm -rf {} +
