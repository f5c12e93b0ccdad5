# shellcheck shell=bash
# Starts MPI jobs on this machine alone, under MPIRUN. MPIRUN_FLAGS adds to its flags.

# bounded COMMAND...: exits with 124 after LIMIT seconds.
bounded() {
    timeout --foreground --kill-after=10 "${LIMIT:-600}" "$@"
}

# Intel MPI counts, since its launcher takes MPICH's flags.
is_mpich() { # MPIRUN
    [[ $("$1" --version 2>&1) =~ HYDRA|Intel ]]
}

# Sets `launcher` to the words that start ranks, however many, on this machine alone.
choose_launcher() { # MPIRUN
    if is_mpich "$1"; then
        launcher=(env 'UCX_TLS=self,sm' "$1" -localhost 127.0.0.1)
    else
        launcher=(env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "$1"
            --oversubscribe --bind-to none --mca mpi_yield_when_idle 1
            --mca pml ob1 --mca btl '^tcp,openib,ofi,uct')
    fi
    local more
    read -ra more <<<"${MPIRUN_FLAGS:-}"
    launcher+=("${more[@]}")
}
choose_launcher "${MPIRUN:-mpirun}"

# ranks COUNT [NAME=VALUE...] PROGRAM [ARG...]
ranks() {
    bounded "${launcher[@]}" -np "$1" env "${@:2}"
}
