"""A log of each released format. Never write these files again: every later release must read them as they are."""

import json
import re
import struct

import pytest

from harness import ROOT

pytestmark = pytest.mark.reader

LOG = ROOT / "tests/logs/format-1.0.bin"


def tags_in(log):
    def varint(at):
        end = next(place for place in range(at, len(log)) if log[place] < 0x80) + 1
        return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(log[at:end])), end

    tags = {log[72]}
    for block in re.finditer(re.escape(struct.pack("<I", 0xB10C5AF3)), log):
        at = block.start() + 40
        end = at + struct.unpack_from("<I", log, block.end())[0]
        while at < end:
            tag, at = log[at], at + 1
            tags.add(tag)
            for _ in range({1: 4, 2: 3, 3: 2}.get(tag, 1)):
                length, at = varint(at)
            at += length if tag >= 16 else 0
    return tags


def test_it_has_every_kind_of_record():
    assert tags_in(LOG.read_bytes()) == {1, 2, 3, *range(16, 39)}


def test_it_opens_whole(lab):
    result = lab.json(LOG, "--raw", "--ranges", "all")
    process = result["processes"][0]
    assert [process[key] for key in ("pid", "host", "rank", "state")] == [42, "board", "3", "exited"]
    assert process["command"] == ["python", "lenet.py"]
    assert (result["wall_ns"], result["recorded_ns"]) == (10_000_000, 9_000_000)
    assert [result["devices"][0][key] for key in ("name", "floor_ns", "calibrated")] == ["Test GPU", 3000, True]
    assert [(row["name"], row["calls"], row["total_ns"]) for row in result["activity"]] == [
        ("gemm(float*)", 2, 203_000),
        ("[CUDA graph] step (2 kernels)", 1, 53_000),
        ("[CUDA memcpy HtoD]", 1, 13_000),
        ("cudaDeviceSynchronize", 1, 500_000),
        ("cudaLaunchKernel", 2, 14_000),
        ("cuGraphLaunch", 1, 5000),
        ("cuMemcpyHtoDAsync", 1, 4000),
    ]
    assert lab.json(LOG)["activity"][0]["total_ns"] == 200_000
    assert [(row["name"], row["nodes"]) for row in result["graph_kernels"]] == [("gemm(float*)", 2)]
    assert [row["name"] for row in result["ranges"] if row["type"] == "Range:"] == ["aten::mm, seq = 7", "epoch"]
    notes = "\n".join(result["notes"])
    for said in ("5 API calls were dropped", "cuLaunchKernel_v9", "cuStreamSynchronize never returned", "error 700"):
        assert said in notes
    assert "damaged" not in notes
    assert 'Thread "main"' in lab.text(LOG)
    assert [each.label for each in lab.events("mark", LOG)] == ["tick"]

    assert lab.table("lines", "lines", LOG)[0]["line"] == "/app/lenet.py:25 (forward)"
    lab.report("export", "--format", "folded", "-o", "stacks.txt", LOG)
    assert (
        "/app/lenet.py:25 (forward);/app/libnet.so+0x1234;gemm(float*) 200000"
        in (lab.folder / "stacks.txt").read_text()
    )
    peak = json.loads(lab.report("memory", "--json", LOG))["peaks"][0]
    assert (peak["peak_bytes"], peak["end_bytes"]) == (6144, 0)
