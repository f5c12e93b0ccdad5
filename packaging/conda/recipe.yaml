# The library, the drop-in, the hvd command and the benchmarks, for host memory. See docs/install.md.
context:
  version: 1.0.0

package:
  name: halved
  version: ${{ version }}

source:
  - path: ../..
    target_directory: halved
  # Only its headers are used. UTHASH_URL names a copy, for a machine that cannot reach this one.
  - url: ${{ env.get("UTHASH_URL", default="https://github.com/troydhanson/uthash/archive/refs/tags/v2.3.0.tar.gz") }}
    sha256: e10382ab75518bad8319eb922ad04f907cb20cccb451a3aa980c9d005e661acc
    target_directory: uthash

build:
  number: 0
  string: mpi_${{ mpi }}_h${{ hash }}_0
  skip: not linux
  # conda sets BUILD to a platform's name, and its flags end in -O2, while the kernels are tuned for
  # -O3. An environment needs no modulefile.
  script: >-
    make -C halved -j"$CPU_COUNT" install BUILD=build PREFIX="$PREFIX" CUDA=0 MAN=1
    MODULEDIR="$SRC_DIR/modules" CFLAGS="$CFLAGS -O3"
    CPPFLAGS="$CPPFLAGS -isystem $SRC_DIR/uthash/src"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - binutils
    - help2man
    - make
  host:
    - ${{ mpi }}
    - jansson
    - libhwloc
  run_exports:
    - ${{ pin_subpackage("halved", upper_bound="x") }}

tests:
  - package_contents:
      files:
        - include/hvd.h
        - lib/libhvd_preload.so
        - share/man/man1/hvd.1
  - script:
      env:
        HVD_SELECTIVE: "0"
        OMPI_ALLOW_RUN_AS_ROOT: "1"
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1"
        PRTE_MCA_rmaps_default_mapping_policy: ":oversubscribe"
      content:
        - test "$(hvd --version)" = "hvd ${{ version }}"
        - mpiexec -n 2 all_reduce_perf -b 1M -e 1M -n 2 --codec none,q8

about:
  summary: Compressed allreduce for MPI programs
