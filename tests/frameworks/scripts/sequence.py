"""An embedding and a GRU."""

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 32)
        self.gru = nn.GRU(32, 32, batch_first=True)

    def forward(self, tokens):
        vectors = self.embedding(tokens)  # the slow line
        return self.gru(vectors)[0].sum()


model = Tagger().cuda()
tokens = torch.randint(1000, (8, 16)).cuda()
for _ in range(5):
    model(tokens).backward()  # the line that seems slow
torch.cuda.synchronize()
