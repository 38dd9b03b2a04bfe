"""CUDA 12 and 13. Their runtimes start only on NVIDIA's own driver, which answers lookups without a GPU."""

import re
import subprocess

import pytest

from harness import ENVIRONMENTS, ROOT, SHIM, library

HERE = ROOT / "tests/frameworks"
CUDA13 = ENVIRONMENTS / "cuda13"
HOOKED = set(re.findall(r"(?m)^HOOK\((\w+)", (ROOT / "shim/intercept/driver_hooks.def").read_text()))


@pytest.mark.parametrize(
    ("environment", "link"),
    [
        ("cuda12", ["-l:libcudart.so.12"]),
        ("cuda13", ["-l:libcudart.so.13"]),
        ("cuda12", ["-lcudart_static"]),
        ("cuda13", ["-lcudart_static"]),
        ("cuda13", ["-DCUBLAS", "-l:libcublas.so.13"]),
    ],
)
def test_real_libraries_get_the_shims_wrappers_from_the_real_driver(lab, environment, link):
    folder = ENVIRONMENTS / environment / "targets/x86_64-linux/lib"
    probe = lab.ledgers.parent / "probe"
    build = ["g++", HERE / "runtime_probe.cpp", "-o", probe, f"-L{folder}", f"-Wl,-rpath,{folder}", *link]
    subprocess.run([*build, "-ldl", "-lrt", "-pthread"], check=True)
    driver = {"driver": None, "libraries": [CUDA13 / "cuda-compat"], "CUDA_VISIBLE_DEVICES": ""}

    ran = lab.run_unharmed(probe, **driver)
    assert re.fullmatch(r"cudaMalloc: (100|803)\ncudaDeviceSynchronize: \1\n|cublasCreate: 1\n", ran.stdout)
    assert (ran.stderr, lab.files()) == ("", [])

    spied = lab.run(probe, preload=[library("lookup_spy"), SHIM], **driver)
    assert spied.stdout == ran.stdout
    answers = re.findall(r"(?m)^spy: (cu[A-Z][A-Za-z0-9]+)\S* (\S+)$", spied.stderr)
    assert len(answers) > 350
    assert {"cuLaunchKernel", "cuLaunchKernelEx", "cuMemcpyAsync", "cuGraphLaunch"} <= {name for name, _ in answers}
    assert [(name, owner) for name, owner in answers if (name in HOOKED) != (owner == "libgshim.so")] == []


@pytest.mark.parametrize("per_thread", [0, 1])
def test_cuda_bindings_and_nvtx_python(lab, per_thread):
    settings = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": "1" * per_thread, "CONDA_PREFIX": CUDA13}
    lab.run_unharmed(CUDA13 / "bin/python", HERE / "scripts/bindings.py", **settings)
    summary = lab.assert_matches_ledger()
    assert (summary.api()["cuLaunchKernel"], summary.api()["cuLaunchKernelEx"]) == (3, 3)
    assert lab.ledger().of_kind("call")["cuLaunchKernel_ptsz"] == 3 * per_thread
    assert [each.ranges for each in lab.events("operation")] == [["outer", "inner"], ["started"]] * 3
    assert len(lab.events("range")) == 9
    assert lab.events("broken") == []
    assert "Warning" not in summary.notes


def test_numba_cuda(lab):
    # This numba takes any _v2 export for the same call, which fails from 13.0 on. NVVM 13 starts at 7.5.
    settings = {"driver": 12020, "SIM_COMPUTE_MINOR": 5, "CONDA_PREFIX": CUDA13}
    lab.run_unharmed(CUDA13 / "bin/python", HERE / "scripts/numba_kernel.py", **settings)
    assert [count for name, count in lab.assert_matches_ledger().counts().items() if "add_one" in name] == [3]


def test_every_runtime_hook_is_a_real_runtimes_symbol():
    def versioned_symbols(path):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
        return set(re.findall(r"(\w+)@@?(libcudart\S+)", listing))

    runtimes = [("pytorch", "10.2"), ("chainer", "11.0"), ("cuda12", "12"), ("cuda13", "13")]
    real = set().union(
        *(versioned_symbols(ENVIRONMENTS / name / f"lib/libcudart.so.{release}") for name, release in runtimes)
    )
    hooks = versioned_symbols(SHIM)
    assert {name for name, _ in hooks} <= {name for name, _ in real}
    assert {release for _, release in hooks} == {release for _, release in real}
    assert ("__cudaLaunchKernel", "libcudart.so.13") in hooks & real
