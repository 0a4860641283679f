"""train.py FAULT: data-parallel training over gloo. Each rank prints "ready RANK PID"."""
import os
import sys
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

FAULT = sys.argv[1]
ODD_RANK = 1
WIDTH = 64


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:  # the line that burns
        sum(range(1000))  # the line that burns


def await_licence():
    time.sleep(1000)  # the line that never ends


class Pictures(Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        if FAULT == "slow-decoding":
            burn(0.02)
        if FAULT == "slow-storage":
            time.sleep(0.03)  # the line that fetches
        return torch.randn(WIDTH)


def train():
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    if FAULT == "straggler":
        from setproctitle import setproctitle
        setproctitle("trainer")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(WIDTH, WIDTH))
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = DataLoader(Pictures(), batch_size=8, num_workers=int(FAULT.startswith("slow")))
    for step, batch in enumerate(loader):  # the line that loads
        if step == 3:
            os.write(1, f"ready {rank} {os.getpid()}\n".encode())
        if rank == ODD_RANK and FAULT == "straggler":
            burn(0.1)
        if rank == ODD_RANK and FAULT == "napping":
            time.sleep(0.7)
        if rank == ODD_RANK and FAULT == "absent" and step == 3:
            await_licence()
        optimiser.zero_grad()
        model(batch).square().mean().backward()  # the line that reduces
        optimiser.step()


train()
