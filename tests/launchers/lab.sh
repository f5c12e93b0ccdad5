# shellcheck shell=bash disable=SC2154
# Jobs that no MPI launcher starts, with the libraries that the Python package carries.
python=${TORCH_PYTHON:?must name an interpreter with torch and pytest}
export PYTHONPATH=$PWD/src/python:$PWD/tests/launchers HALVED_LIBRARY=$BUILD/python/lib/libhvd.so
export OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 LIMIT=${LIMIT:-240}
unset GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME

# on_hosts COUNT [NAME=VALUE...] COMMAND...: once on each, where {} stands for the host's number.
# The link is so slow that a codec pays, however busy the machine is when Halved measures it.
on_hosts() {
    # shellcheck disable=SC2016 # each host expands it
    bounded perf/netlab --hosts "$1" --rate 100mbit --no-mpi -- \
        bash -c 'exec env "${@//\{\}/$NODE_RANK}"' - "${@:2}"
}

# by_torchrun HOSTS RANKS-ON-EACH ARG...
by_torchrun() {
    on_hosts "$1" "$python" -m torch.distributed.run --nnodes "$1" --nproc-per-node "$2" \
        --node-rank {} --master-addr host0 "${@:3}"
}

# by_hand HOSTS [NAME=VALUE...] COMMAND...: one rank on each, with no launcher to end the others.
by_hand() {
    on_hosts "$1" RANK={} LOCAL_RANK=0 WORLD_SIZE="$1" MASTER_ADDR=host0 MASTER_PORT=29500 "${@:2}"
}

# in_lab NAME COMMAND...: as `expect`.
in_lab() {
    if has_netlab; then expect "$@"; else skip "$1" 'network namespaces are forbidden here'; fi
}

said_times() { # COUNT PATTERN
    require test "$(grep -oE -- "$2" <<<"$output" | wc -l)" -eq "$1"
}
