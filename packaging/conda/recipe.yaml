# scripts/package builds this with rattler-build, from conda-forge's packages alone.
package:
  name: pyframes-gdb
  version: ${{ env.get("PYFRAMES_VERSION") }}

source:
  path: ../..

build:
  script:
    - autoreconf -fi
    - ./configure --prefix="$PREFIX" --disable-dependency-tracking
    - make -j"$CPU_COUNT" install-strip

requirements:
  build:
    - gcc_${{ target_platform }} 14.*
    - sysroot_${{ target_platform }} 2.17.*
    - autoconf
    - automake
    - make
    - pkg-config
  host:
    - elfutils
    - gmp
    - jansson
    - libcapstone
    - libiconv
    - liblzma-devel
    - lz4-c
    - zlib
    - zstd

about:
  summary: Python and Numba frames in gdb and cuda-gdb, live and from core files
  license: GPL-3.0-or-later
  license_file: COPYING
