"""What scripts do that hooks and a second profiler could break. It runs on the GPU if there is one."""

import copy
import pickle
import threading

import torch
from torch import nn

print("CUDA has started:", torch.cuda.is_initialized())
device = "cuda" if torch.version.cuda else "cpu"
torch.manual_seed(0)


class Fails(nn.Module):
    def forward(self, inputs):
        raise KeyboardInterrupt


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([nn.Sequential(nn.Linear(8, 4), nn.ReLU(inplace=True))])
        self.conv = nn.Conv1d(2, 3, 3, padding="same")

    def forward(self, inputs):
        return self.conv(self.blocks[0](inputs))


model, inputs = Net().to(device), torch.ones(5, 2, 8, device=device)
try:
    nn.Sequential(Fails())(inputs)
except KeyboardInterrupt:
    print("interrupted")
model(inputs).sum().backward()

cpu = [torch.profiler.ProfilerActivity.CPU]
with torch.autograd.profiler.record_function("around a profiler"), torch.profiler.profile(activities=cpu) as profile:
    model(inputs)
print(sorted((each.key, each.count) for each in profile.key_averages() if each.key.startswith("aten::")))
with torch.profiler.profile(activities=cpu, schedule=torch.profiler.schedule(wait=1, warmup=1, active=1)) as profile:
    for _ in range(5):
        inputs.neg()
        profile.step()
crossing = torch.profiler.profile(activities=cpu)
with torch.autograd.profiler.record_function("across a profiler's start"):
    crossing.start()
crossing.stop()
with torch.autograd.profiler.profile() as profile:
    inputs.neg()
print([each.name for each in profile.function_events if each.name == "aten::neg"])
inputs.erfinv()

print(pickle.loads(pickle.dumps(model))(inputs).shape, copy.deepcopy(model)(inputs).shape)
print(torch.jit.script(model.blocks[0])(inputs).shape)
loader = torch.utils.data.DataLoader(range(8), batch_size=2, num_workers=2, multiprocessing_context="fork")
print(sum(int(batch.sum()) for batch in loader))
thread = threading.Thread(target=lambda: nn.Tanh()(inputs))
thread.start()
thread.join()
if hasattr(torch, "compile"):
    print(torch.compile(model, backend="aot_eager", fullgraph=True)(inputs).sum().item())
