AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(LIBRARIES_CFLAGS)
base_cflags = -std=gnu11 -Wall -Wextra $(WERROR_CFLAGS)
AM_CFLAGS = $(base_cflags) $(SANITIZER_CFLAGS)

moduledir = $(pkglibdir)
gdbscriptdir = $(pkgdatadir)/gdbinit
loaderdir = $(pkgdatadir)/auto-load
completiondir = $(datadir)/bash-completion/completions

noinst_LIBRARIES = libpyframes.a
libpyframes_a_SOURCES = \
	analysis/fault.c analysis/fault.h analysis/findings.c analysis/findings.h analysis/hang.c \
	analysis/hang.h analysis/place.c analysis/place.h cuda/codes.c cuda/codes.h cuda/cubin.c \
	cuda/cubin.h cuda/cubin_lines.c cuda/cubin_lines.h cuda/dump.c cuda/dump.h \
	cuda/dump_format.h cuda/dump_tables.c cuda/dump_tables.h cuda/dump_walk.c cuda/elf_file.c \
	cuda/elf_file.h cuda/stacks.c cuda/stacks.h debugger/added_files.c debugger/added_files.h \
	debugger/channel.c debugger/channel.h debugger/debuggee.c debugger/debuggee.h \
	debugger/described_target.c debugger/described_target.h debugger/gdb_arguments.c \
	debugger/gdb_arguments.h debugger/hooks.c debugger/hooks.h debugger/look.c debugger/look.h \
	debugger/main_module.c debugger/main_module.h debugger/names_file.c debugger/names_file.h \
	debugger/objects.c debugger/overlay.c debugger/overlay.h debugger/pages.c debugger/pages.h \
	debugger/processor.c debugger/processor.h debugger/py_commands.c debugger/py_commands.h \
	debugger/query.c debugger/request.c debugger/request.h debugger/restart.c \
	debugger/restart.h debugger/selected.c debugger/selected.h debugger/session.h \
	debugger/shield.c debugger/shield.h debugger/show.c debugger/sight.c debugger/sight.h \
	debugger/source.c debugger/source.h debugger/splice.c debugger/splice.h debugger/start.c \
	debugger/symbol_file.c debugger/symbol_file.h debugger/virtual_frames.c \
	debugger/virtual_frames.h debugger/worker.c debugger/worker.h doctor/check_core_dumps.c \
	doctor/check_debugger.c doctor/check_driver.c doctor/check_limits.c doctor/check_ptrace.c \
	doctor/check_tmpdir.c doctor/checks.c doctor/checks.h doctor/debugger_probe.c \
	doctor/debugger_probe.h doctor/libraries.c doctor/libraries.h doctor/subject.c \
	doctor/subject.h doctor/trial_load.c doctor/trial_load.h report/fold.c report/fold.h \
	report/job/call_tree.c report/job/call_tree.h report/job/intake.c report/job/intake.h \
	report/job/job.c report/job/job.h report/job/job_formats.c report/job/job_formats.h \
	report/job/job_text.c report/job/job_text.h report/job/json_reader.c \
	report/job/json_reader.h report/job/labels.c report/job/labels.h report/job/saved_report.c \
	report/job/saved_report.h report/json.c report/json.h report/json_writer.c \
	report/json_writer.h report/sentences/fault.c report/sentences/fault.h \
	report/sentences/hang.c report/sentences/hang.h report/sentences/phrases.c \
	report/sentences/phrases.h report/sentences/sentences.c report/sentences/sentences.h \
	report/sentences/trap.c report/sentences/trap.h report/text.c report/text.h report/view.c \
	report/view.h unwinder/arch/aarch64.c unwinder/arch/aarch64.h \
	unwinder/arch/aarch64_decode.c unwinder/arch/aarch64_decode.h \
	unwinder/arch/aarch64_emulate.c unwinder/arch/aarch64_emulate.h \
	unwinder/arch/aarch64_registers.h unwinder/arch/arch.h unwinder/arch/emulation.c \
	unwinder/arch/emulation.h unwinder/arch/instruction.h unwinder/arch/processors.c \
	unwinder/arch/processors.h unwinder/arch/registers.h unwinder/arch/x86_64.c \
	unwinder/arch/x86_64.h unwinder/arch/x86_64_decode.c unwinder/arch/x86_64_decode.h \
	unwinder/arch/x86_64_emulate.c unwinder/arch/x86_64_emulate.h unwinder/arch/x86_64_evex.c \
	unwinder/arch/x86_64_evex.h unwinder/arch/x86_64_registers.h unwinder/capture/abort.c \
	unwinder/capture/abort.h unwinder/capture/activity.c unwinder/capture/activity.h \
	unwinder/capture/capture.c unwinder/capture/capture.h unwinder/capture/clash.c \
	unwinder/capture/clash.h unwinder/capture/describe.c unwinder/capture/describe.h \
	unwinder/capture/evidence.h unwinder/capture/exception.c unwinder/capture/exception.h \
	unwinder/capture/gather.c unwinder/capture/gather.h unwinder/capture/language.h \
	unwinder/capture/languages.c unwinder/capture/languages.h unwinder/capture/merge.c \
	unwinder/capture/merge.h unwinder/capture/numba_arrays.c unwinder/capture/numba_arrays.h \
	unwinder/capture/numba_language.c unwinder/capture/numba_language.h \
	unwinder/capture/numba_parallel.c unwinder/capture/numba_parallel.h \
	unwinder/capture/numba_source.c unwinder/capture/numba_source.h \
	unwinder/capture/numba_values.c unwinder/capture/numba_values.h unwinder/capture/operand.c \
	unwinder/capture/operand.h unwinder/capture/plumbing.c unwinder/capture/plumbing.h \
	unwinder/capture/program.c unwinder/capture/program.h unwinder/capture/python_waits.c \
	unwinder/capture/python_waits.h unwinder/capture/rank.c unwinder/capture/rank.h \
	unwinder/capture/releasers.c unwinder/capture/releasers.h unwinder/capture/snapshot.c \
	unwinder/capture/snapshot.h unwinder/capture/stack.h unwinder/capture/state.h \
	unwinder/capture/trap.c unwinder/capture/trap.h unwinder/capture/waits.c \
	unwinder/capture/waits.h unwinder/cpython/code.c unwinder/cpython/code.h \
	unwinder/cpython/cpython.h unwinder/cpython/dict.c unwinder/cpython/dict.h \
	unwinder/cpython/discover.c unwinder/cpython/discover.h unwinder/cpython/fields.def \
	unwinder/cpython/frames.c unwinder/cpython/frames.h unwinder/cpython/frames_start.c \
	unwinder/cpython/frames_start.h unwinder/cpython/layout.c unwinder/cpython/layout.h \
	unwinder/cpython/layouts_aarch64.inc unwinder/cpython/layouts_x86_64.inc \
	unwinder/cpython/line_table.c unwinder/cpython/line_table.h unwinder/cpython/object.c \
	unwinder/cpython/object.h unwinder/cpython/object_name.c unwinder/cpython/object_name.h \
	unwinder/cpython/ordered_dict.c unwinder/cpython/ordered_dict.h \
	unwinder/cpython/printable.c unwinder/cpython/printable.h unwinder/cpython/printable.inc \
	unwinder/cpython/reach.c unwinder/cpython/reach.h unwinder/cpython/repr.c \
	unwinder/cpython/repr.h unwinder/cpython/repr_scalar.c unwinder/cpython/repr_scalar.h \
	unwinder/cpython/threads.c unwinder/cpython/threads.h unwinder/cpython/variables.c \
	unwinder/cpython/variables.h unwinder/cpython/with_blocks.c unwinder/cpython/with_blocks.h \
	unwinder/image/arguments.c unwinder/image/arguments.h unwinder/image/cfi.c \
	unwinder/image/cfi.h unwinder/image/debug_file.c unwinder/image/debug_file.h \
	unwinder/image/demangle.c unwinder/image/demangle.h unwinder/image/dynamic.c \
	unwinder/image/dynamic.h unwinder/image/elf_writer.c unwinder/image/elf_writer.h \
	unwinder/image/environment.c unwinder/image/environment.h unwinder/image/expression.c \
	unwinder/image/expression.h unwinder/image/instructions.c unwinder/image/instructions.h \
	unwinder/image/lines.c unwinder/image/lines.h unwinder/image/linkage.c \
	unwinder/image/linkage.h unwinder/image/module.c unwinder/image/module.h \
	unwinder/image/module_files.c unwinder/image/module_files.h unwinder/image/modules.c \
	unwinder/image/modules.h unwinder/image/recover.c unwinder/image/recover.h \
	unwinder/image/stack.c unwinder/image/stack.h unwinder/image/symbol_table.c \
	unwinder/image/symbol_table.h unwinder/image/symbols.c unwinder/image/symbols.h \
	unwinder/jit/list.c unwinder/jit/list.h unwinder/jit/numba_name.c \
	unwinder/jit/numba_name.h unwinder/jit/numba_signature.c unwinder/jit/numba_signature.h \
	unwinder/jit/numba_word.c unwinder/jit/numba_word.h unwinder/jit/object.c \
	unwinder/jit/object.h unwinder/jit/orc.c unwinder/jit/orc.h unwinder/jit/perf_map.c \
	unwinder/jit/perf_map.h unwinder/jit/synthetic.c unwinder/jit/synthetic.h \
	unwinder/support/address_map.c unwinder/support/address_map.h unwinder/support/buffer.c \
	unwinder/support/buffer.h unwinder/support/cursor.h unwinder/support/error.c \
	unwinder/support/error.h unwinder/support/fatal_signal.h unwinder/support/memory.c \
	unwinder/support/memory.h unwinder/support/process.c unwinder/support/process.h \
	unwinder/support/quarantine.c unwinder/support/quarantine.h unwinder/support/scratch_run.c \
	unwinder/support/scratch_run.h unwinder/support/source_path.c \
	unwinder/support/source_path.h unwinder/support/text.c unwinder/support/text.h \
	unwinder/target/core.c unwinder/target/core.h unwinder/target/core_libraries.c \
	unwinder/target/core_libraries.h unwinder/target/core_notes.c unwinder/target/core_notes.h \
	unwinder/target/decompress.c unwinder/target/decompress.h unwinder/target/elf_headers.c \
	unwinder/target/elf_headers.h unwinder/target/files.c unwinder/target/files.h \
	unwinder/target/hold.c unwinder/target/hold.h unwinder/target/live.c \
	unwinder/target/live.h unwinder/target/procfs.c unwinder/target/procfs.h \
	unwinder/target/stopped_call.c unwinder/target/stopped_call.h \
	unwinder/target/system_call.c unwinder/target/system_call.h \
	unwinder/target/system_call_numbers.h unwinder/target/target.c unwinder/target/target.h

# $(call relative,FROM,TO): an installation finds its parts from one another, so that it can move.
relative = $$(realpath -m -s --relative-to="$(1)" "$(2)")

bin_PROGRAMS = cli/pyframes
cli_pyframes_CPPFLAGS = $(AM_CPPFLAGS) -DINSTALLED_SCRIPT='"$(gdbscriptdir)/pyframes"' \
	-DSCRIPT_FROM_PROGRAM="\"$(call relative,$(bindir),$(gdbscriptdir))/pyframes\""
cli_pyframes_LDADD = libpyframes.a $(LIBRARIES_LIBS)
cli_pyframes_SOURCES = \
	cli/commands.h cli/doctor.c cli/dump.c cli/launch.c cli/leak_check.c cli/leak_check.h \
	cli/locate.c cli/main.c cli/merge.c cli/options.c cli/options.h cli/output.c cli/output.h \
	cli/pool.c cli/pool.h cli/privileges.c cli/privileges.h cli/progress.c cli/progress.h \
	cli/reading.c cli/reading.h cli/rescue.c cli/rescue.h cli/run.c cli/script_path.c \
	cli/script_path.h cli/selection.c cli/selection.h cli/setup.c cli/tracer.c cli/tracer.h \
	cli/usage.c cli/worker.c
# It holds the installed path, which follows the prefix.
cli/pyframes-script_path.$(OBJEXT): Makefile

# -fexceptions: on Ctrl-C, the debugger throws through the module's callbacks.
# nodelete: the script unloads and loads the module in order to call it.
module_PROGRAMS = jit-reader/pyframes-reader.so
jit_reader_pyframes_reader_so_CFLAGS = $(base_cflags) -fPIC -fexceptions -fvisibility=hidden
jit_reader_pyframes_reader_so_LDFLAGS = -shared -Wl,-z,defs,-z,nodelete,--as-needed \
	-Wl,--version-script=$(srcdir)/jit-reader/exports.map
jit_reader_pyframes_reader_so_SOURCES = \
	jit-reader/attach_timer.c jit-reader/attach_timer.h jit-reader/broken_pipe.c \
	jit-reader/broken_pipe.h jit-reader/exchange.c jit-reader/exchange.h \
	jit-reader/interface.h jit-reader/jit_rows.c jit-reader/jit_rows.h jit-reader/link.c \
	jit-reader/link.h jit-reader/reader.c jit-reader/slots.c jit-reader/slots.h \
	jit-reader/steps.c jit-reader/steps.h jit-reader/wire.h

# Each byte of a script costs the debugger time, so what it reads has no comments or indents.
script_names = start commands py-commands py-help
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
	$(AM_V_GEN)$(MKDIR_P) gdbinit jit-reader cli && \
	$(call copy_loader_script,gdbinit/auto-load) && \
	rm -f jit-reader/pyframes cli/pyframes-gdb && \
	$(LN_S) ../cli/pyframes jit-reader/pyframes && $(LN_S) pyframes cli/pyframes-gdb && \
	$(call write_script,$(built),$(abs_builddir)/jit-reader,$(built)/lean,$(built)/auto-load,$(abs_builddir)/cli) >$@

CLEANFILES = gdbinit/pyframes jit-reader/pyframes cli/pyframes-gdb
clean-local:
	rm -rf build/fuzz gdbinit/auto-load gdbinit/lean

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
	rm -rf "$(DESTDIR)$(loaderdir)"

if HAVE_CMOCKA
check_PROGRAMS = testsuite/unit/unit-tests
testsuite_unit_unit_tests_SOURCES = testsuite/unit/unit_tests.c
testsuite_unit_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
testsuite_unit_unit_tests_LDADD = libpyframes.a $(LIBRARIES_LIBS) $(CMOCKA_LIBS)
endif

# The distribution's Python, which has its pytest.
PYTEST_INTERPRETER = /usr/bin/python3
check-local: $(check_PROGRAMS)
	@test -n "$(check_PROGRAMS)" || { echo "cmocka is missing: run scripts/test" >&2; exit 1; }
	testsuite/unit/unit-tests
	$(in_build) $(PYTEST_INTERPRETER) -m pytest \
		"$(srcdir)/testsuite/$(CHECKED_FILE)" $(PYTEST_FLAGS)

in_build = PYFRAMES_BUILD="$(abs_builddir)" PYTHONDONTWRITEBYTECODE=1
.PHONY: bench check-gpu
check-gpu: all
	$(in_build) $(PYTEST_INTERPRETER) -m pytest -rs "$(srcdir)/testsuite/check_gpu.py"

# BENCH names the parts to run; all of them by default.
bench: all
	$(srcdir)/scripts/install-packages --test
	$(srcdir)/scripts/install-matrix >/dev/null
	$(srcdir)/scripts/install-matrix $(srcdir)/bench/peers.txt >/dev/null
	$(in_build) PYTHONPATH="$(srcdir)/testsuite" $(PYTEST_INTERPRETER) $(srcdir)/bench/run.py $(BENCH)

# For testsuite/fuzzing.py.
fuzzed_sources = $(filter %.c,$(libpyframes_a_SOURCES)) jit-reader/broken_pipe.c jit-reader/exchange.c \
	jit-reader/jit_rows.c jit-reader/reader.c jit-reader/steps.c $(addprefix testsuite/fuzz/,fuzzer.c memory.c wire.c)
fuzz_flags = -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DARENA_SEPARATE_BLOCKS
build/fuzz/%.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && clang -std=gnu11 $(DEFS) $(AM_CPPFLAGS) -I. $(fuzz_flags) \
		-fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@
build/fuzz/fuzzer: $(fuzzed_sources:%.c=build/fuzz/%.o)
	$(AM_V_CCLD)clang $(fuzz_flags) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES_LIBS) \
		-Wl,--wrap=target_read_integer,--wrap=target_pointer
-include $(wildcard $(fuzzed_sources:%.c=build/fuzz/%.d))

AM_DISTCHECK_CONFIGURE_FLAGS = --enable-quick-check
EXTRA_DIST = README.md bench/. docs gdbinit/pyframes.in gdbinit/loader.gdb \
	$(script_names:%=gdbinit/%.gdb) jit-reader/exports.map packaging pyproject.toml scripts \
	testsuite

dist-hook:
	cd "$(distdir)" && chmod -R u+w testsuite && \
	find testsuite \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \
		-o -name unit-tests \) -prune -exec rm -rf {} +
