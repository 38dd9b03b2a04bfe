"""One rank of a data-parallel LeNet."""

import os

import torch

from lenet import Training

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("gloo")
training = Training()
loss = torch.tensor(sum(training.step() for _ in range(3)))
torch.distributed.all_reduce(loss)
