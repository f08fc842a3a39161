"""A program to trace: one step of data-parallel training, with a process for each rank.

    torchrun --standalone --nproc-per-node 2 training_step.py

It runs on real GPUs too.
"""

import os

INPUTS, OUTPUTS = 24, 8
PARAMETERS = (INPUTS + 1) * OUTPUTS


def main() -> None:
    import torch
    import torch.distributed as distributed

    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl")
    torch.manual_seed(0)
    reference, batches = torch.nn.Linear(INPUTS, OUTPUTS), torch.randn(ranks, 4, INPUTS)
    layer = torch.nn.Linear(INPUTS, OUTPUTS, device="cuda")
    layer.load_state_dict(reference.state_dict())
    model = torch.nn.parallel.DistributedDataParallel(layer, device_ids=[rank])
    model(batches[rank].cuda()).square().mean().backward()
    reference(batches).square().mean().backward()
    torch.testing.assert_close(layer.weight.grad.cpu(), reference.weight.grad)
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
