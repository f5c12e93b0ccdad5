"""The parts of halved.launch, in one process."""

import functools
import itertools
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import halved
import pytest
import torch
from halved.launch import launcher, network, pmi
from halved.launch.meeting import Meeting, Place
from halved.launch.network import LOOPBACK, Interface
from halved.torch import gloo
from torch.distributed import HashStore


def placed(mapping, ranks):
    blocks = [map(int, it) for it in re.findall(r"\((\d+),(\d+),(\d+)\)", mapping)]
    once = [first + n for first, nodes, each in blocks for n in range(nodes) for _ in range(each)]
    return list(itertools.islice(itertools.cycle(once), ranks))


def test_every_placement_is_mapped():
    for nodes in itertools.product(range(3), repeat=6):
        assert placed(pmi.process_mapping(nodes), 6) == list(nodes)
    assert pmi.process_mapping([rank // 8 for rank in range(4096)]) == "(vector,(0,512,8))"
    assert pmi.process_mapping([rank % 4 for rank in range(4096)]) == "(vector,(0,4,1))"


def test_slurms_lists_of_hosts():
    lists = {"a": "a", "a,b": "a", "gpu[08-11,13],fat1": "gpu08", "r[1,3]n[07-09]": "r1n07"}
    assert {text: launcher.first_host(text) for text in lists} == lists


@pytest.mark.parametrize(
    ("variables", "name", "size", "mpi"),
    [
        ("", "the shell", 1, "own"),
        ("SLURM_PROCID=0 SLURM_NTASKS=4", "the shell", 1, "own"),  # sbatch, without srun
        ("SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0", "srun", 4, "own"),
        ("SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_SIZE=8", "Open MPI's launcher", 8, "openmpi"),
        ("SLURM_STEP_NUM_TASKS=2 PMI_SIZE=8 MPI_LOCALNRANKS=4", "MPICH's launcher", 8, "mpich"),
        ("OMPI_COMM_WORLD_SIZE=2 WORLD_SIZE=2", "Open MPI's launcher", 2, "openmpi"),
        ("OMPI_COMM_WORLD_SIZE=2 WORLD_SIZE=16", "PyTorch's launcher", 16, "own"),
        ("OMPI_COMM_WORLD_SIZE=2 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a", "torchrun", 2, "own"),
    ],
)
def test_the_innermost_launcher_counts(monkeypatch, variables, name, size, mpi):
    for each in variables.split():
        monkeypatch.setenv(*each.split("="))
    assert launcher.find() == (name, size, mpi)


def test_a_shell_under_srun_is_not_taken_for_a_rank(monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_STEP_NUM_TASKS": "1", "SLURM_LOCALID": "0"})
    launcher.adopt_srun()
    assert "LOCAL_RANK" not in os.environ


DOCKER, ETH0, ETH1 = (Interface(name, "10.0.0.1") for name in ("docker0", "eth0", "eth1"))


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({}, ETH1),
        ({"GLOO_SOCKET_IFNAME": "eth0", "NCCL_SOCKET_IFNAME": "docker"}, ETH0),
        ({"GLOO_SOCKET_IFNAME": " eth0, eth1 "}, ETH1),
        ({"GLOO_SOCKET_IFNAME": "", "NCCL_SOCKET_IFNAME": "dock"}, DOCKER),
        ({"NCCL_SOCKET_IFNAME": "=eth,eth0"}, ETH0),
        ({"NCCL_SOCKET_IFNAME": "^docker,lo"}, ETH1),
        ({"NCCL_SOCKET_IFNAME": "^=eth1,docker0"}, ETH0),
        ({"GLOO_SOCKET_IFNAME": "eth"}, None),
    ],
)
def test_the_interface_is_the_routed_one_unless_another_is_named(monkeypatch, variables, wanted):
    monkeypatch.setattr(network, "_interfaces", lambda: [LOOPBACK, DOCKER, ETH0, ETH1])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    if wanted:
        assert network._choose(ETH1, {"here", "there"}, []) == wanted
    else:
        with pytest.raises(halved.ArgumentError, match="=eth fits no .* lo, docker0, eth0, eth1"):
            network._choose(ETH1, {"here", "there"}, [])


def test_a_host_that_knows_itself_as_loopback_faces_the_others(monkeypatch):
    monkeypatch.setattr(network, "_towards", {"10.0.0.2": ETH0}.get)
    routes = [LOOPBACK, Interface("ens5", "10.0.0.2")]
    assert network._choose(LOOPBACK, {"here", "there"}, routes) == ETH0
    assert network._choose(ETH0, {"here"}, routes) == LOOPBACK


def test_a_restarted_job_does_not_read_the_last_ones_keys():
    store = HashStore()

    def meet(rank, size, late):
        time.sleep(0.1 * (rank == late))
        return Meeting(Place(store, rank, size)).allgather([rank, size, late])

    for size, late in (3, 0), (3, 2), (2, 0), (2, 1):
        with ThreadPoolExecutor(size) as pool:
            seen = list(pool.map(meet, range(size), [size] * size, [late] * size))
        assert seen == [[[rank, size, late] for rank in range(size)]] * size


def test_meetings_in_a_row_stay_apart():
    store = HashStore()
    store.set_timeout(timedelta(seconds=10))

    def meet(rank):
        return [Meeting(Place(store, rank, 2)).name for _ in range(20)]

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(meet, range(2))
    assert first == second and len(set(first)) == 20


def test_the_backends_gloo_does_not_call_the_last_jobs_address(monkeypatch):
    store, survey = HashStore(), network.survey

    def survey_and_dawdle(late, meeting):
        members = survey(meeting)
        time.sleep(0.2 * (meeting.rank == late))
        return members

    def connect(rank):
        backend = gloo.open(Meeting(Place(store, rank, 2)), timedelta(seconds=10))
        backend.allreduce([total := torch.ones(1)]).wait()
        return total.item()

    for late in None, 0, 1, 0, 1:  # their ports decide which rank calls the other
        monkeypatch.setattr(network, "survey", functools.partial(survey_and_dawdle, late))
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(connect, range(2))) == [2, 2]


def test_a_meeting_names_who_is_missing():
    store = HashStore()
    store.set_timeout(timedelta(seconds=0.1))
    with pytest.raises(halved.TimedOutError, match="waiting for ranks 0, 2"):
        Meeting(Place(store, 1, 3))
