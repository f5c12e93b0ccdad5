# shellcheck shell=bash disable=SC2154
# PyTorch on two ranks that act as two hosts, with the libraries that the Python package carries.
# DEVICE is cuda, or cpu, which shows that all else is in order.

# two_ranks COMMAND...: over a link of 10 Gbit/s, or where none can be made, over loopback.
two_ranks() {
    # NCCL refuses ranks that share a GPU, unless they seem to be on different hosts.
    # shellcheck disable=SC2016 # each rank expands it
    local each=(env PYTHONPATH="$PWD/src/python:$PWD/tests/python${PYTHONPATH:+:$PYTHONPATH}"
        HALVED_LIBRARY="$BUILD/python/lib/libhvd.so" OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
        CUDA_DEVICE_MAX_CONNECTIONS=32 NCCL_IB_DISABLE=1 WORLD_SIZE=2 MASTER_PORT=29517
        bash -c 'export RANK=${RANK:-$NODE_RANK}; NCCL_HOSTID=rank$RANK LOCAL_RANK=$RANK exec env "$@"' -)
    if has_netlab; then
        echo '# the link is shaped to 10 Gbit/s'
        bounded perf/netlab --rate 10gbit --no-mpi -- "${each[@]}" MASTER_ADDR=host0 \
            {GLOO,NCCL}_SOCKET_IFNAME=eth0 "$@"
    else
        echo '# the link is loopback, and is not shaped'
        bounded "$TORCH_PYTHON" -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 \
            --master-port 29517 --no-python "${each[@]}" {GLOO,NCCL}_SOCKET_IFNAME=lo HVD_NODE_MAP=rank \
            MPIR_CVAR_NOLOCAL=1 "$@"
    fi
}

torch_tests() { # DEVICE BACKEND FILE...
    two_ranks TEST_DEVICE="$1" TEST_BACKEND="$2" HVD_SELECTIVE=0 HVD_TIMEOUT=60 \
        "$TORCH_PYTHON" -m pytest -p every_rank "${@:3}"
}

torch_step() { # DEVICE [FLAG...]
    two_ranks "$TORCH_PYTHON" perf/compare_gpu_step.py --device "$@"
}
