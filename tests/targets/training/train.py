"""train.py FILE: data-parallel training over gloo, with the fault that the file names just then.

Each rank prints "ready RANK PID", and rank 1 prints each fault once that has taken effect.
"""
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from setproctitle import setproctitle
from torch.utils.data import DataLoader, Dataset

CONTROL = Path(sys.argv[1])
ODD_RANK = 1
WIDTH = 64


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:  # the line that burns
        sum(range(1000))  # the line that burns


def await_licence():
    time.sleep(1000)  # the line that never ends


class Batches(Dataset):
    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        fault = CONTROL.read_text()
        if fault == "slow-decoding":
            burn(0.1)
        if fault == "slow-storage":
            time.sleep(0.2)  # the line that fetches
        return fault, torch.randn(WIDTH)


def train():
    setproctitle("trainer")
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(WIDTH, WIDTH))
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = DataLoader(Batches(), num_workers=1)
    os.write(1, f"ready {rank} {os.getpid()}\n".encode())
    told = None
    for (fault,), batch in loader:  # the line that loads
        if rank == ODD_RANK and fault != told:
            os.write(1, f"{fault}\n".encode())
            told = fault
        if rank == ODD_RANK and fault.startswith("straggler"):
            burn(0.2)
        if rank == ODD_RANK and fault == "napping":
            time.sleep(0.7)
        if rank == ODD_RANK and fault == "absent":
            await_licence()
        awaited = dist.all_reduce(torch.ones(1), async_op=True)
        if fault == "straggler-by-future":
            awaited.get_future().wait()  # the line that awaits
        optimiser.zero_grad()
        model(batch).square().mean().backward()  # the line that reduces
        optimiser.step()


train()
