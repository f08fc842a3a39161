"""One of two ranks: every collective against what it must give, and then a step of training."""

import copy
import os
import sys

import torch
from torch import distributed as dist
from torch.testing import assert_close


def share(rank, count=4):
    return torch.arange(count, dtype=torch.float32, device="cuda") + 10 * rank


def collectives(rank):
    own, both = share(rank), [share(0), share(1)]
    for op, expected in (("SUM", sum(both)), ("MAX", both[1]), ("PRODUCT", both[0] * both[1])):
        dist.all_reduce(x := own.clone(), getattr(dist.ReduceOp, op), async_op=True).wait()
        assert_close(x, expected)
    dist.broadcast(x := own.clone(), 1)
    assert_close(x, both[1])
    dist.reduce(x := own.clone(), 0)
    assert rank or torch.equal(x, sum(both))
    dist.all_gather(parts := [torch.empty_like(own) for _ in both], own)
    assert_close(parts, both)
    dist.scatter(x, both[::-1] if rank == 0 else None, 0)
    assert_close(x, both[1 - rank])
    dist.gather(own + 1, parts if rank == 1 else None, 1)
    assert_close(parts, [each + rank for each in both])
    dist.barrier()


def only_for_nccl(rank):
    own, both, other = share(rank), [share(0), share(1)], 1 - rank
    dist.all_gather_into_tensor(whole := own.new_empty(8), own)
    assert_close(whole, torch.cat(both))
    dist.reduce_scatter_tensor(half := own.new_empty(2), own, dist.ReduceOp.AVG)
    assert_close(half, sum(both).chunk(2)[rank] / 2)
    dist.all_to_all_single(x := torch.empty_like(own), own)
    assert_close(x, torch.cat([each.chunk(2)[rank] for each in both]))
    size = (1, 3)[rank]
    dist.all_to_all_single(x := own.new_empty(2 * size), own, [size] * 2, [1, 3])
    assert_close(x, torch.cat([each.split([1, 3])[rank] for each in both]))
    messages = dist.P2POp(dist.isend, own, other), dist.P2POp(dist.irecv, whole[:4], other)
    for work in dist.batch_isend_irecv(list(messages)):
        work.wait()
    assert_close(whole[:4], both[other])
    dist.all_gather_object(names := [None, None], f"rank {rank}")
    assert names == ["rank 0", "rank 1"]
    alone = dist.new_group([1])
    if rank:
        dist.all_reduce(x := own.clone(), group=alone)
        assert_close(x, own)


def training(rank):
    torch.manual_seed(0)
    reference, batch = torch.nn.Linear(4, 2), torch.randn(2, 3, 4)
    model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(reference).cuda())
    for _ in range(2):
        model(batch[rank].cuda()).square().mean().backward()
        reference(batch).square().mean().backward()
    assert_close(model.module.weight.grad.cpu(), reference.weight.grad)


def main(rank, backend, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.cuda.set_device(rank)
    dist.init_process_group(backend, store, rank=rank, world_size=2)
    collectives(rank)
    if backend == "nccl":
        only_for_nccl(rank)
    training(rank)
    dist.destroy_process_group()
    print(f"rank {rank} is right", flush=True)


if __name__ == "__main__":
    main(int(os.environ["RANK"]), sys.argv[1], "env://")
