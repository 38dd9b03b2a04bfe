"""LeNet on digits that are slow to prepare, for docs/walkthrough.md. Usage: slow_lenet.py [WORKERS]"""

import sys
import time
from typing import Tuple

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from lenet import BATCH, LeNet


class Batches(Dataset):
    def __len__(self) -> int:
        return 200

    def __getitem__(self, index: int) -> Tuple[torch.Tensor, torch.Tensor]:
        time.sleep(0.01)  # a slow disk
        return torch.randn(BATCH, 1, 32, 32), torch.randint(10, (BATCH,))


model = LeNet().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for images, labels in DataLoader(Batches(), batch_size=None, num_workers=int(sys.argv[1]) if sys.argv[1:] else 0):
    optimizer.zero_grad()
    functional.cross_entropy(model(images.cuda()), labels.cuda()).backward()
    optimizer.step()
torch.cuda.synchronize()
