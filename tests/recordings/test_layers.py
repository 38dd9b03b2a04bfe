"""Layers, operators and lines of real recordings, and PyProf's own rows for one of them."""

import csv
from collections import Counter

import pytest

from harness import RECORDINGS

V100 = RECORDINGS / "nvprof_v100_pyprof_lm.nvvp"


def difference(ours, theirs):
    """Why a row is not PyProf's."""
    if (ours["Direction"], ours["Op"]) == (theirs["Direction"], theirs["Op"]):
        return None
    if (ours["Op"], theirs["Op"]) == ("linear", "bias"):
        return "PyProf renames linear's kernels that are no product"
    if (ours["Op"], theirs["Op"], theirs["Module"]) == ("multi_head_attention_forward", "Split", "na"):
        return "PyProf finds a forward operator only if that launched a kernel"
    if (ours["Direction"], theirs["Direction"], theirs["Module"]) == ("bprop", "fprop", "na"):
        assert theirs["Op"] in ("sum", "add", "add_")
        return "PyProf takes autograd's sums of gradients for forward work"
    raise AssertionError((ours, theirs))


def test_kernel_rows_agree_with_pyprofs(lab):
    text = lab.report("layers", "--csv", "-c", "kernel,op,dir,sil,flops,grid,block,stream", V100)
    with open(RECORDINGS / "expected" / V100.stem / "pyprof-apex.csv") as file:
        pairs = list(zip(csv.DictReader(text.splitlines()), csv.DictReader(file), strict=True))
    assert len(pairs) == 160
    for ours, theirs in pairs:
        assert all(ours[key] == theirs[key] for key in ("Kernel", "Sil(ns)", "Grid", "Block", "Stream"))
        assert "gemm" not in ours["Kernel"] or theirs["FLOPs"] in ("0", ours["FLOPs"])
    assert Counter(difference(*pair) for pair in pairs) == {
        None: 130,
        "PyProf renames linear's kernels that are no product": 3,
        "PyProf finds a forward operator only if that launched a kernel": 3,
        "PyProf takes autograd's sums of gradients for forward work": 24,
    }


@pytest.mark.parametrize(
    "path", [*RECORDINGS.glob("kineto_*"), *RECORDINGS.glob("*.sqlite"), V100], ids=lambda path: path.name
)
def test_every_report_accounts_for_all_gpu_time(lab, path):
    total = sum(gpu["kernel_ns"] + gpu["copy_ns"] for gpu in lab.json(path)["devices"])
    operators = lab.table("ops", "operators", "--row-limit", -1, path)
    assert sum(row["self_cuda_ns"] for row in operators) == total
    assert sum(row["self_cuda_ns"] for row in operators if "::" in row["name"] or path == V100) > 0.2 * total
    *layers, whole = lab.table("layers", "layers", path)
    assert sum(row["total_ns"] for row in layers if row["depth"] == 0) == whole["total_ns"] == total
    assert "GPU" in lab.report("timeline", path)
    assert {row["note"] for row in lab.table("diff", "changes", path, path)} == {"noise"}


def test_bert_has_its_modules_work_and_line(lab):
    path = RECORDINGS / "kineto_h100_bert_inference.json.gz"
    rows = {row["layer"].split(":")[-1]: row for row in lab.table("layers", "layers", path)}
    tokens, width = 141, 512
    assert rows["BertLayer_0"]["flops"] == 24 * tokens * width**2 + 4 * tokens**2 * width
    assert rows["Linear_0"]["bytes"] == 2 * (2 * tokens * width + width**2 + width)
    assert rows["Linear_0"]["tensor_core_percent"] == 100
    assert "text_base_model.py" in lab.table("lines", "lines", path)[0]["line"]


def test_resnets_backward_pass_finds_its_forward_operators(lab):
    path = RECORDINGS / "kineto_v100_resnet50_train_2021.json.gz"
    rows = {row["layer"]: row for row in lab.table("layers", "layers", path)}
    convolutions = rows["ProfilerStep*:aten::conv2d"]
    # ResNet-50 takes 4.09 billion multiply-adds for an image. Its first layer's 0.118 need only one gradient.
    assert convolutions["backward_flops"] == pytest.approx(6 * 32 * 2 * (2 * 4.087e9 - 0.118e9), rel=0.002)
    assert convolutions["forward_flops"] is None  # the trace has no strides
    assert sorted({row["step"] for row in lab.table("ops", "operators", "--per-step", path)}) == list(range(5, 11))
