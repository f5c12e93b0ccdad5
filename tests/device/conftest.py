"""The ranks' device and default group, which TEST_DEVICE and TEST_BACKEND name."""

import os

import pytest
import torch
import torch.distributed as dist


@pytest.fixture(scope="session", autouse=True)
def device():
    chosen, options = torch.device("cpu"), {}
    if os.environ["TEST_DEVICE"] == "cuda":
        chosen = torch.device("cuda", int(os.environ["RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(chosen)
        options["device_id"] = chosen
    dist.init_process_group(os.environ["TEST_BACKEND"], **options)
    yield chosen
    dist.barrier()
