# One package for each MPI, since a build works only with its own.
mpi: [openmpi, mpich]
c_compiler: [gcc]
c_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
