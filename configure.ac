AC_INIT([pyframes], [0.1.0])
AC_CONFIG_SRCDIR([jit-reader/reader.c])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*-linux*|aarch64-*-linux*], [],
  [AC_MSG_ERROR([pyframes runs on Linux, on x86-64 and AArch64])])

AC_PROG_CC
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB
AC_PROG_LN_S
AC_PROG_MKDIR_P
AC_PROG_SED

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is needed: run scripts/install-packages])])
PKG_CHECK_MODULES([LIBRARIES], [libdw >= 0.171 libelf capstone gmp jansson zlib libzstd liblz4 liblzma], [],
  [AC_MSG_ERROR([$LIBRARIES_PKG_ERRORS
On Debian or Ubuntu, scripts/install-packages installs what is needed.])])
AC_SEARCH_LIBS([cplus_demangle], [iberty], [],
  [AC_MSG_ERROR([libiberty is needed: install libiberty-dev or binutils-devel, or use conda-forge's gcc])])
AC_SEARCH_LIBS([pow], [m])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
# Where GNU libiconv is installed, as under conda, its header hides the C library's iconv.
AC_SEARCH_LIBS([libiconv_open], [iconv])
# The module must link libc alone, so nothing stays in LIBS.
LIBRARIES_LIBS="$LIBRARIES_LIBS $LIBS"
LIBS=

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

# The module is loaded by a debugger that has no sanitizer, so it is built without.
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build the program with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
  [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -DARENA_SEPARATE_BLOCKS"])
AC_SUBST([SANITIZER_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
