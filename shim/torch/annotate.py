"""GSHIM_TORCH. libgshim.so holds this text, and runs it while the program imports torch. It must suit Python 3.6."""

import atexit
import functools
import os
import sys
import threading
import warnings
import weakref
from types import FrameType
from typing import Any, Callable, Dict, Iterable, List, Optional, Tuple

SHIM: Dict[str, Callable[..., None]]  # from annotation.cpp
Function = Callable[..., Any]
complaints: List[str] = []


def call_shim(name: str, *texts: str) -> None:
    SHIM[name](*(text.replace("\0", " ").encode("utf-8", "backslashreplace") for text in texts))  # noqa: F821


def complain(what: str, error: Exception) -> None:
    if what not in complaints:
        complaints.append(what)
        cause = str(error).partition("\n")[0][:200]
        call_shim("complain", f"GSHIM_TORCH records no {what} ({type(error).__name__}: {cause}); the script runs on")


def attempt(what: str, action: Function, *arguments: Any) -> None:
    """No failure reaches the script, and what has failed is not tried again."""
    if what not in complaints:
        try:
            action(*arguments)
        except RecursionError:
            pass  # the script's own, which it is about to meet
        except Exception as error:
            complain(what, error)


class ThreadEnd:
    """PyTorch warns of a profiler that outlives its thread."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action, self.thread = action, threading.get_ident()

    def __del__(self, current_thread: Callable[[], int] = threading.get_ident) -> None:
        if current_thread() == self.thread:
            self.action()


class Operators:
    """PyTorch's own NVTX ranges. A thread can have one profiler, so this one gives way to the script's."""

    def __init__(self, torch: Any) -> None:
        self.autograd = torch._C._autograd
        self.experimental = getattr(getattr(torch._C, "_profiler", self.autograd), "_ExperimentalConfig", None)
        self.state = torch.autograd.ProfilerState.NVTX
        self.thread = threading.local()
        self.active: Dict[int, bool] = {}
        attempt("operators", self.wrap, [torch.autograd, torch.autograd.profiler, torch.autograd.profiler_legacy])
        atexit.register(self.give_way)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget_thread)  # a loader's workers need none

    def wrap(self, modules: Iterable[Any]) -> None:
        self.config = sys.modules["torch.autograd"].ProfilerConfig
        for module in modules:
            for name in ("_enable_profiler", "_enable_profiler_legacy"):
                if hasattr(module, name):
                    setattr(module, name, self.giving_way(getattr(module, name)))
            for name in ("_disable_profiler", "_disable_profiler_legacy"):
                if hasattr(module, name):
                    setattr(module, name, self.resuming(getattr(module, name)))
        sys.modules["torch.autograd.profiler"].ProfilerConfig = self.with_shapes  # type: ignore[attr-defined]

    def with_shapes(self, state: Any, shapes: bool, *more: Any, **named: Any) -> Any:
        return self.config(state, shapes or state == self.state, *more, **named)

    def giving_way(self, enable: Function) -> Function:
        @functools.wraps(enable)
        def wrapper(*arguments: Any, **named: Any) -> Any:
            self.give_way()
            return enable(*arguments, **named)

        return wrapper

    def resuming(self, disable: Function) -> Function:
        @functools.wraps(disable)
        def wrapper(*arguments: Any, **named: Any) -> Any:
            result = disable(*arguments, **named)
            attempt("operators", self.enable)
            return result

        return wrapper

    def enable(self) -> None:
        if self.autograd._profiler_enabled():
            return
        more = [self.experimental()] if self.experimental else []
        # Not emit_nvtx, which starts CUDA.
        self.autograd._enable_profiler(self.config(self.state, True, False, False, False, False, *more), set())
        self.active[threading.get_ident()] = True

    def give_way(self) -> None:
        if self.active.pop(threading.get_ident(), False):
            attempt("operators", self.autograd._disable_profiler)

    def join_thread(self) -> None:
        if not hasattr(self.thread, "end"):
            self.thread.end = ThreadEnd(self.give_way)
            attempt("operators", self.enable)

    def forget_thread(self) -> None:
        self.give_way()
        self.thread.__dict__.pop("end", None)


class OpenModules(threading.local):
    def __init__(self) -> None:
        self.calls: List[Tuple[int, int]] = []  # the ids of each module and of the frame that runs it


class Modules:
    """A range around each module's call. Global hooks, since one on a module breaks pickling and TorchScript."""

    def __init__(self, torch: Any, operators: Optional[Operators]) -> None:
        self.torch, self.operators = torch, operators
        self.labels: Dict[int, Tuple[Any, str]] = {}  # by id, since a module may define its own equality
        self.open = OpenModules()
        self.lacks_cuda = torch.version.cuda is None
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

        def before(module: Any, inputs: Tuple[Any, ...]) -> None:
            if not is_compiling():
                attempt("modules", self.enter, module, inputs, sys._getframe(1))

        def after(module: Any, _inputs: Any, _output: Any) -> None:
            if not is_compiling():
                self.leave(module)

        hooks = torch.nn.modules.module
        hooks.register_module_forward_pre_hook(before)
        try:
            hooks.register_module_forward_hook(after, always_call=True)
        except TypeError:
            hooks.register_module_forward_hook(after)
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global hooks")

    def name_all(self, root: Any, is_outermost: bool) -> None:
        """A module that is first called inside another, without being part of it, goes by its type."""
        for name, module in root.named_modules(prefix="" if is_outermost else type(root).__name__):
            key, label = id(module), f"layer:{name or type(module).__name__}, type = {type(module).__name__}"
            if is_outermost or key not in self.labels:
                forget = functools.partial(self.labels.pop, key)
                self.labels[key] = weakref.ref(module, forget), label + self.geometry(module)

    def geometry(self, module: Any) -> str:
        """What a convolution's work depends on, and PyTorch's ranges lack."""
        is_convolution = isinstance(module, self.torch.nn.modules.conv._ConvNd)
        if not is_convolution or not type(module).forward.__module__.startswith("torch.nn."):
            return ""
        padding = module.padding if module.padding_mode == "zeros" else "valid"
        values = {"stride": module.stride, "padding": padding, "dilation": module.dilation}
        return "".join(
            f", {name} = {value if isinstance(value, str) else list(value)}" for name, value in values.items()
        )

    def precision(self, module: Any, inputs: Tuple[Any, ...]) -> str:
        weight = module._parameters["weight"] if "weight" in module._parameters else None  # noqa: SIM401 (TorchScript)
        tensors = [each for each in (*inputs[:1], weight) if isinstance(each, self.torch.Tensor)]
        types = [each.dtype for each in tensors if each.dtype.is_floating_point]
        label = ""
        if types and not self.torch.is_autocast_enabled():
            label = ", dtype = " + str(types[0])[len("torch.") :]
        if len(tensors) == 2 and hasattr(module, "dilation"):
            label += f", gradients = {sum(each.requires_grad for each in tensors)}"
        return label

    def close_from(self, depth: int) -> None:
        while len(self.open.calls) > depth:
            self.open.calls.pop()
            call_shim("pop")

    def close_abandoned(self, frame: FrameType) -> None:
        """An exception can pass the hook that closes a range."""
        calls = self.open.calls
        while calls:
            caller = frame.f_back
            while caller is not None and id(caller) != calls[-1][1]:
                caller = caller.f_back
            if caller is not None:
                return
            self.close_from(len(calls) - 1)

    def enter(self, module: Any, inputs: Tuple[Any, ...], frame: FrameType) -> None:
        if self.lacks_cuda:
            self.lacks_cuda = False
            call_shim("start_log")  # as the first CUDA call does otherwise
        if self.operators:
            self.operators.join_thread()
        self.close_abandoned(frame)
        if id(module) not in self.labels:
            self.name_all(module, not self.open.calls)
        call_shim("push", self.labels[id(module)][1] + self.precision(module, inputs))
        self.open.calls.append((id(module), id(frame)))

    def leave(self, module: Any) -> None:
        depths = [depth for depth, (key, _) in enumerate(self.open.calls) if key == id(module)]
        if depths:
            self.close_from(depths[-1])


class Cells:
    """In IPython each cell is a range, and its code is logged under the cell's number."""

    def __init__(self, shell: Any, modules: Optional[Modules]) -> None:
        self.shell, self.modules, self.is_open = shell, modules, False
        for file, number in getattr(shell.compile, "_filename_map", {}).items():
            call_shim("rename_file", file, f"cell {number}")
        cache = shell.compile.cache

        def naming(code: str, number: int = 0, *more: Any, **named: Any) -> str:
            file: str = cache(code, number, *more, **named)
            attempt("cells", self.begin, file, number)
            return file

        shell.compile.cache = naming
        shell.events.register("post_run_cell", lambda *_: attempt("cells", self.end))
        running = [*getattr(shell.compile, "_filename_map", {}).items()]
        if running:
            self.begin(*max(running, key=lambda cell: cell[1]))

    def begin(self, file: str, number: int) -> None:
        call_shim("rename_file", file, f"cell {number}")
        if not self.is_open:
            self.is_open = True
            call_shim("push", f"cell {number}")

    def end(self) -> None:
        if self.modules:
            self.modules.close_from(0)
        if self.is_open:
            self.is_open = False
            call_shim("pop")


def made(what: str, kind: Function, *arguments: Any) -> Any:
    try:
        return kind(*arguments)
    except Exception as error:
        complain(what, error)
        return None


def annotate(torch: Any) -> None:
    operators = made("operators", Operators, torch)
    if operators:
        operators.join_thread()
    modules = made("modules", Modules, torch, operators)
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is not None:
        made("cells", Cells, shell, modules)


def after_import_of_torch() -> None:
    """The import system clears a flag on a module's spec when the module is complete."""
    spec = getattr(sys.modules.get("torch"), "__spec__", None)
    if spec is None or not getattr(spec, "_initializing", False) or type(spec).__name__ == "Watched":
        return
    plain: Any = type(spec)

    class Watched(plain):
        def __setattr__(self, name: str, value: Any) -> None:
            plain.__setattr__(self, name, value)
            if name == "_initializing" and not value:
                plain.__setattr__(self, "__class__", plain)
                if "torch" in sys.modules:
                    attempt("annotations", annotate, sys.modules["torch"])

    spec.__class__ = Watched


attempt("annotations", after_import_of_torch)
