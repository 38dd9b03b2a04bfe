"""Other profilers' files."""

import gzip
import json
import random
import sqlite3
from contextlib import closing

import pytest

import foreign
from foreign import KIND

pytestmark = pytest.mark.reader

TRACE = [  # name, start from the first, duration, correlation
    ("gemm é", 0, 3000, 1),
    ("gemm é", 9000, 5000, 2),
    ("[CUDA memcpy HtoD]", 20_000, 2000, 3),
    ("[CUDA memset]", 48_000, 1000, 4),
    ("orphan", 56_000, 1000, 9),
]


def trace_of(lab, name="file"):
    rows = lab.json("--print-gpu-trace", name)["trace"]
    return [(row["name"], row["start_ns"], row["duration_ns"], row["correlation"]) for row in rows]


def refusal(lab, name="file"):
    finished = lab.tool(name)
    assert (finished.returncode, finished.stdout) == (1, "")
    return finished.stderr


@pytest.mark.parametrize("kind", foreign.WRITERS)
def test_each_format_gives_the_same_events_whatever_its_name(lab, kind):
    before = foreign.WRITERS[kind](lab.folder / "log.bin").read_bytes()
    assert trace_of(lab, "log.bin") == TRACE
    kernel, _, copy, memset, _ = lab.json("--print-gpu-trace")["trace"]
    assert (kernel["grid"], kernel["block"], kernel["registers"]) == ([2, 3, 4], [32, 1, 1], 40)
    assert (kernel["device"], kernel["stream"], kernel["process"], kernel["thread"]) == ("Test GPU (1)", 7, 100, 101)
    assert (copy["bytes"], copy["source"], copy["destination"], memset["source"]) == (
        4096,
        "Pinned",
        "Device",
        "Device",
    )
    assert [each.ranges for each in lab.events("operation")] == [["outer"], ["outer", "inner"], ["outer"], [], []]
    assert lab.summary().api() == {"cudaLaunchKernel": 2, "cudaMemcpyAsync": 1, "cudaMemsetAsync": 1}
    assert lab.summary("--range", "inner").counts() == {"gemm é": 1}
    report = lab.json()
    assert (report["start_unix_ns"], report["wall_ns"]) == (foreign.EPOCH_NS + 10_000, 61_000)
    assert report["devices"][0]["busy_ns"] == 12_000
    assert (lab.files(), lab.log.read_bytes()) == (["log.bin"], before)


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    is_events = isinstance(value, list) and value and isinstance(value[0], dict)
    return [shuffled(each, chance) for each in chance.sample(value, len(value))] if is_events else value


def indented(trace):
    return json.dumps(trace, indent="\t", ensure_ascii=False)


SPELLINGS = {
    "gzip": lambda trace: gzip.compress(json.dumps(trace).encode()),
    "two gzip members": lambda trace: b"".join(
        gzip.compress(part.encode()) for part in json.dumps(trace).partition("ts")
    ),
    "mark": lambda trace: indented(trace).encode("utf-8-sig"),
    "mark in gzip": lambda trace: gzip.compress(indented(trace).encode("utf-8-sig")),
    "utf-16": lambda trace: indented(trace).encode("utf-16"),
    "utf-16 big": lambda trace: ("\ufeff" + indented(trace)).encode("utf-16-be"),
    "crlf": lambda trace: ("\n" + indented(trace) + "\n").replace("\n", "\r\n").encode(),
    "long blank start": lambda trace: (" " * 200_000 + json.dumps(trace, separators=",:")).encode(),
    "key order": lambda trace: json.dumps(shuffled(trace, random.Random(1))).encode(),
    "bare list": lambda trace: json.dumps(trace["traceEvents"]).encode(),
    "exponents": lambda trace: json.dumps(trace)
    .replace('"ts": 14.0', '"ts": 0.14E+2')
    .replace("23.0", "23000e-3")
    .encode(),
    "unknown keys": lambda trace: json.dumps(
        {"a": [[{"traceEvents": [1]}], float("nan")], "b": {"c": [{"ph": "X", "cat": "kernel"}]}, **trace, "d": None}
    ).encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_how_json_is_spelt_changes_nothing(lab, spelling):
    (lab.folder / "file").write_bytes(SPELLINGS[spelling](foreign.kineto()))
    assert trace_of(lab) == TRACE


def test_microseconds_since_1970_keep_their_nanoseconds(lab):
    event = '{"ph": "X", "cat": "kernel", "name": "k", "ts": 1700000000000000.%s, "dur": 0.0015}'
    (lab.folder / "file").write_text(f"[{event % '001'}, {event % '004'}]")
    assert trace_of(lab) == [("k", 0, 2, None), ("k", 3, 2, None)]


def test_operators_get_the_labels_of_emit_nvtx_and_ties_nest_rightly(lab):
    def event(category, name, start, duration, **arguments):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 1,
            "tid": 1,
            "ts": start,
            "dur": duration,
            "args": arguments,
        }

    events = [
        event("cpu_op", "aten::t", 0, 5, **{"External id": 1}),
        event("cpu_op", "aten::mm", 5, 5, **{"External id": 2, "Sequence number": 8, "Input Dims": [[3, 4], []]}),
        event("cuda_runtime", "cudaGraphLaunch", 5, 5, correlation=6),
        *(event("kernel", name, 20, 0, correlation=6) for name in "ab"),
    ]
    foreign.write_json(lab.log, {"traceEvents": events})
    label = "aten::mm, seq = 8, op_id = 2, sizes = [[3, 4], []]"
    assert [each.ranges for each in lab.events("operation")] == [[label]] * 2
    assert lab.summary("--range", "aten::mm").api() == {"cudaGraphLaunch": 1}


@pytest.mark.parametrize("tables", [foreign.nvprof_tables, foreign.nsys_tables])
def test_optional_tables_and_columns_may_be_missing(lab, tables):
    needed = ("start", "end", "name", "demangledName", "correlationId")
    kept = {name: rows for name, rows in tables().items() if name.startswith("String")}
    for name, rows in tables().items():
        if name.endswith("KERNEL"):
            kept[name] = [{key: row[key] for key in reversed(row) if key in needed} for row in rows]
    foreign.write_database(lab.folder / "file", kept)
    assert trace_of(lab) == [row for row in TRACE if not row[0].startswith("[")]


def test_nsys_processes_share_correlation_ids_and_old_exports_repeat_calls(lab):
    tables = foreign.nsys_tables()
    calls, kernels = tables[KIND + "RUNTIME"], tables[KIND + "KERNEL"]
    calls += [{**call, "start": call["start"] + 1, "end": call["end"] - 1} for call in calls]
    calls.append({**calls[1], "globalTid": 200 << 24 | 5})
    kernels.append({**kernels[1], "globalPid": 200 << 24})
    foreign.write_database(lab.log, tables)
    assert lab.summary("--process", "100").api()["cudaLaunchKernel"] == 2
    assert [(row["process"], row["thread"]) for row in lab.json("--print-gpu-trace", "--process", "200")["trace"]] == [
        (200, 5)
    ]


def test_a_kernel_that_nvprof_could_not_time_is_still_counted(lab):
    tables = foreign.nvprof_tables()
    tables[KIND + "CONCURRENT_KERNEL"][0].update(start=0, end=0)
    foreign.write_database(lab.log, tables)
    assert (lab.summary().quality, lab.json()["wall_ns"]) == ((5, 4, 0), 61_000)


def test_a_database_in_wal_mode_gets_no_file_beside_it(lab):
    name = "file: 100%?#.sqlite"
    with closing(sqlite3.connect(foreign.WRITERS["nsys"](lab.folder / name))) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert (trace_of(lab, name), lab.files()) == (TRACE, [name])


def test_several_files_of_different_kinds_make_one_report(lab):
    lab.scenario("launches", 3)
    foreign.WRITERS["nsys"](lab.folder / "file")
    assert lab.summary("log.bin", "file").quality == (8, 8, 0)


@pytest.mark.parametrize("name", ["my report.nsys-rep", "old.qdrep"])
def test_a_report_of_nsys_gets_the_command_that_exports_it(lab, name):
    (lab.folder / name).write_bytes(b"\0\1\2")
    quoted = f"'{name}'" if " " in name else name
    assert refusal(lab, name).endswith(f"nsys export --type sqlite {quoted}\n")


GOOD = json.dumps(foreign.kineto()).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:500], "is cut short: its JSON ends early, at byte 500"),
        (gzip.compress(GOOD)[:-20], "is cut short: its gzip data end early"),
        (gzip.compress(GOOD)[:-8] + bytes(8), "incorrect data check"),
        (GOOD.replace(b":", b";", 1), "is not valid JSON at byte 19"),
        (GOOD + b"\0more", "A zero byte"),
        (b"[" * 100_000, "Nested too deeply"),
        (b'{"loss": [1, 2]}', "it has no list of traceEvents"),
        (b'[{"ph": "X", "cat": "v8", "ts": 1}]', "none of torch.profiler's events"),
        (GOOD.replace(b'"ts": 23.0', b'"ts": "soon"'), 'its event 1 has ts "soon"'),
        (GOOD.replace(b'"ts": 23.0', b'"ts": 1e40'), 'its event 1 has ts "1e40"'),
        (b"SQLite format 3\0" + bytes(200), "is damaged or cut short"),
    ],
    ids=range(11),
)
def test_a_damaged_file_gets_its_cause(lab, content, cause):
    (lab.folder / "file").write_bytes(content)
    assert cause in refusal(lab)


def test_a_damaged_database_gets_its_cause(lab):
    whole = foreign.WRITERS["nvprof"](lab.folder / "whole").read_bytes()
    (lab.folder / "file").write_bytes(whole[: len(whole) // 2])
    assert "is damaged or cut short" in refusal(lab)
    foreign.write_database(lab.folder / "other", {"people": [{"name": "x"}]})
    assert "not one of nvprof or Nsight Systems" in refusal(lab, "other")
    foreign.write_database(lab.folder / "timeless", {**foreign.nvprof_tables(), KIND + "MEMCPY": [{"bytes": 1}]})
    assert f"its table {KIND}MEMCPY has no column start" in refusal(lab, "timeless")


def test_a_long_read_shows_progress_on_a_terminal_only(lab):
    padding = gzip.compress(b'{"ph": "i", "name": "[memory]", "ts": 1, "args": {"Bytes": 4}},' * 20_000)
    start, end = (gzip.compress(part) for part in (b'{"other": [', b"{}], " + GOOD[1:]))
    shown, megabytes = "", 8
    while "Reading: " not in shown:
        megabytes *= 2
        assert megabytes < 5000
        lab.log.write_bytes(start + padding * megabytes + end)
        shown = lab.on_terminal(80, stream="stderr")
    assert shown.endswith(" \r")
    assert lab.tool().stderr == ""
