"""A plain FSDP script, with HSDP if there are two ranks on each of the two hosts."""

import torch.distributed as dist
from job import inputs, loss_on, network, say, sent_bytes, train
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
is_hybrid = dist.get_world_size() == 4
shape, names = ((2, 2), ("replicas", "shards")) if is_hybrid else ((2,), None)
mesh, model = init_device_mesh("cpu", shape, mesh_dim_names=names), network()
for module in model[0], model:
    fully_shard(module, mesh=mesh, reshard_after_forward=False)  # so that backward gathers nothing
train(model)

pending = loss_on(model, inputs(8, dist.get_rank()))
dist.barrier()
before = sent_bytes()
dist.barrier()
pending.backward()
dist.barrier()
# Between two hosts an exact reduce-scatter sends half of the gradients, and an allreduce all.
exact = 4 * sum(p.numel() for p in model.parameters()) / (1 if is_hybrid else 2)
say(f"sent {(share := (sent_bytes() - before) / exact):.3f} of the gradients' bytes")
assert 1 / 9 < share < 1 / 6
dist.destroy_process_group()
