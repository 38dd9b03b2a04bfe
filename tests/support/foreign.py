"""One small invented run, as each of the other profilers would write it. As a script, it fills a folder with them."""

import json
import sqlite3
import struct
import sys
from contextlib import closing
from pathlib import Path

PID, TID = 100, 101
EPOCH_NS = 1_700_000_000_000_000_000
# Times are ns from the epoch. Calls and work are listed out of order, as real files have them.
CALLS = [  # name, nvprof's number, start, end, correlation
    ("cudaMemcpyAsync", 41, 30_000, 33_000, 3),
    ("cudaLaunchKernel", 211, 11_000, 13_000, 1),
    ("cudaLaunchKernel", 211, 21_000, 22_000, 2),
    ("cudaMemsetAsync", 51, 60_000, 61_000, 4),
]
KERNELS = [("gemm é", 23_000, 28_000, 2), ("gemm é", 14_000, 17_000, 1), ("orphan", 70_000, 71_000, 9)]
COPY = (34_000, 36_000, 3)
MEMSET = (62_000, 63_000, 4)
RANGES = [("inner", 20_000, 25_000), ("outer", 10_000, 40_000)]
KIND = "CUPTI_ACTIVITY_KIND_"


def write_database(path, tables):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA page_size = 512")
        for table, rows in tables.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            database.execute(f"CREATE TABLE {table}({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {table} VALUES({marks})", [list(map(row.get, columns)) for row in rows])
    return path


def activity_tables(zero, kernels, **more):
    def work(start, end, correlation):
        times = {"start": zero + start, "end": zero + end}
        return {**times, "deviceId": 1, "contextId": 1, "streamId": 7, "correlationId": correlation, **more}

    shape = {"gridX": 2, "gridY": 3, "gridZ": 4, "blockX": 32, "blockY": 1, "blockZ": 1, "registersPerThread": 40}
    return {
        KIND + kernels: [{**work(*times), **shape} for _, *times in KERNELS],
        KIND + "MEMCPY": [{**work(*COPY), "copyKind": 1, "bytes": 4096}],
        KIND + "MEMSET": [{**work(*MEMSET), "bytes": 16}],
        KIND + "RUNTIME": [
            {"start": zero + start, "end": zero + end, "correlationId": correlation}
            for _, _, start, end, correlation in CALLS
        ],
    }


STRINGS = ["-- null --", "Test GPU", "gemm é", "orphan", "inner", "outer", *(name + "_v7000" for name, *_ in CALLS)]


def nvprof_tables():
    tables = activity_tables(EPOCH_NS, "CONCURRENT_KERNEL")
    for row, (name, *_) in zip(tables[KIND + "CONCURRENT_KERNEL"], KERNELS):
        row["name"] = STRINGS.index(name)
    for row, (_, number, *_) in zip(tables[KIND + "RUNTIME"], CALLS):
        row.update(cbid=number, processId=PID, threadId=TID)
    tables[KIND + "MEMCPY"][0].update(srcKind=2, dstKind=3)
    tables[KIND + "MEMSET"][0].update(memoryKind=3)
    thread = struct.pack("<iq", PID, TID)
    tables[KIND + "MARKER"] = [
        {"flags": flags, "timestamp": EPOCH_NS + time, "id": key, "objectId": thread, "name": STRINGS.index(name)}
        for key, (name, start, end) in enumerate(RANGES)
        for flags, time in ((4, end), (2, start))
    ]
    tables[KIND + "DEVICE"] = [{"id": 1, "name": 1}]
    return {**tables, "StringTable": [{"_id_": key, "value": text} for key, text in enumerate(STRINGS)]}


def nsys_tables():
    process = 1 << 48 | PID << 24
    tables = activity_tables(0, "KERNEL", globalPid=process)
    for row, (name, *_) in zip(tables[KIND + "KERNEL"], KERNELS):
        row["demangledName"] = STRINGS.index(name)
    for row, (name, *_) in zip(tables[KIND + "RUNTIME"], CALLS):
        row.update(nameId=STRINGS.index(name + "_v7000"), globalTid=process | TID)
    tables[KIND + "MEMCPY"][0].update(srcKind=1, dstKind=2)
    tables[KIND + "MEMSET"][0].update(memKind=2)
    inner, outer = (
        {"start": start, "end": end, "eventType": 59, "globalTid": process | TID} for _, start, end in RANGES
    )
    return {
        **tables,
        "NVTX_EVENTS": [{**inner, "text": "inner"}, {**outer, "textId": STRINGS.index("outer")}],
        "TARGET_INFO_GPU": [{"id": 1, "name": "Test GPU"}],
        "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": EPOCH_NS}],
        "StringIds": [{"id": key, "value": text} for key, text in enumerate(STRINGS)],
    }


def kineto(of_2021=False):
    def event(categories, name, start, end, **arguments):
        times = {"ts": (EPOCH_NS + start) // 1000 if of_2021 else start / 1000, "dur": (end - start) // 1000}
        place = {"pid": PID, "tid": str(TID) if of_2021 else TID}
        return {"ph": "X", "cat": categories[of_2021], "name": name, **place, **times, "args": arguments}

    def work(categories, name, start, end, correlation, **arguments):
        made = event(categories, name, start, end, device=1, context=1, stream=7, correlation=correlation, **arguments)
        return {**made, "pid": 1, "tid": "stream 7" if of_2021 else 7}

    shape = {"grid": [2, 3, 4], "block": [32, 1, 1], "registers per thread": 40}
    events = [
        *(work(("kernel", "Kernel"), *kernel, **shape) for kernel in KERNELS),
        work(("gpu_memcpy", "Memcpy"), "Memcpy HtoD (Pinned -> Device)", *COPY, bytes=4096),
        work(("gpu_memset", "Memset"), "Memset (Device)", *MEMSET, bytes=16),
        *(event(("cuda_runtime", "Runtime"), name, start, end, correlation=key) for name, _, start, end, key in CALLS),
        *(event(("user_annotation",) * 2, *each) for each in RANGES),
        {
            "ph": "X",
            "cat": "Trace",
            "name": "PyTorch Profiler (0)",
            "pid": "Spans",
            "tid": "PyTorch",
            "ts": 0,
            "dur": 9,
        },
        {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": 1, "pid": PID, "tid": TID, "ts": 11},
    ]
    base = {} if of_2021 else {"baseTimeNanoseconds": EPOCH_NS}
    return {"deviceProperties": [{"id": 1, "name": "Test GPU"}], "traceEvents": events, **base}


def write_json(path, trace):
    path.write_text(json.dumps(trace))
    return path


WRITERS = {
    "nvprof": lambda path: write_database(path, nvprof_tables()),
    "nsys": lambda path: write_database(path, nsys_tables()),
    "kineto": lambda path: write_json(path, kineto()),
    "kineto_2021": lambda path: write_json(path, kineto(of_2021=True)),
}

if __name__ == "__main__":
    for kind, write in WRITERS.items():
        write(Path(sys.argv[1]) / kind)
