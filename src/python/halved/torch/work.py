"""Halved's handles as torch.distributed's Work and Future."""

import collections
import inspect
import math
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch._compile import _disable_dynamo

from ..blocking import any_thread_may_call
from ..errors import Error
from ..handle import Handle
from .streams import gpus_of, order_for

# Seconds between looks. A thread that waited would spin, on a core that backward needs.
NAP = 0.001

T = TypeVar("T")

_chained: "set[Future]" = set()  # those whose callbacks have yet to run


def outside_dynamo(kind: type[T]) -> type[T]:
    """PyTorch's C++ calls this class's methods, and Dynamo would trace them if it were at work."""
    for name, method in list(vars(kind).items()):
        if inspect.isfunction(method) and hasattr(kind.__base__, name) and name != "__init__":
            setattr(kind, name, _disable_dynamo(method))
    return kind


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() >= 0


def is_in_node() -> bool:
    """Of the backward pass's graph, and not in one of the callbacks at its end."""
    return torch._C._current_autograd_node() is not None


def after_backward(callback: Callable[[], Any]) -> bool:
    """Runs it as the backward pass on this thread ends, ahead of DDP's own wait, if there is one."""
    if not is_in_backward():
        return False
    torch.autograd.Variable._execution_engine.queue_callback(callback)
    return True


class Future(torch.futures.Future[list[Tensor]]):
    """Remembers that it has callbacks in Python, for `run_callbacks`."""

    def __init__(self, outputs: list[Tensor]) -> None:
        super().__init__(devices=gpus_of(outputs))
        self.settled = threading.Event()

    def then(self, callback: Callable[[Any], T]) -> torch.futures.Future[T]:
        self._note_callback()
        return super().then(callback)

    def add_done_callback(self, callback: Callable[[Any], None]) -> None:
        self._note_callback()
        super().add_done_callback(callback)

    def settle(self, outputs: list[Tensor], error: Exception | None) -> None:
        if error:
            self.set_exception(error)  # type: ignore[arg-type]
        else:
            self.set_result(outputs)
        self.settled.set()
        _chained.discard(self)

    def _note_callback(self) -> None:
        _chained.add(self)
        if self.settled.is_set():
            _chained.discard(self)


def run_callbacks() -> None:
    """Comes before a call. Callbacks may make calls too, and all ranks need the same order."""
    if not _completer.is_this_thread():
        for future in list(_chained):
            future.settled.wait()


@outside_dynamo
class Work(dist.Work):
    """Some calls, and what must follow them before `outputs` hold the result."""

    def __init__(
        self,
        handles: Sequence[Handle[Any]],
        outputs: list[Tensor],
        finish: Callable[[], object] | None,
        timeout: timedelta,
    ) -> None:
        super().__init__()
        self.handles = handles
        self._outputs = outputs
        self._finish = finish
        self._order = order_for(outputs)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._error: Exception | None = None
        self._future: Future | None = None

    def has_ended(self) -> bool:
        """Whether some wait or poll has already seen it end."""
        return self._ended.is_set()

    def poll(self, within: float = 0) -> bool:
        """Whether it has ended. Unlike `is_completed`, this holds up no stream."""
        deadline = time.monotonic() + within
        if not all(handle.done(deadline - time.monotonic()) for handle in self.handles):
            return False
        with self._lock:
            if not self._ended.is_set():
                try:
                    with self._order.finishing():
                        self._collect()
                except Exception as error:  # noqa: BLE001 - wait raises it
                    self._error = error
                self._ended.set()
        return True

    def _collect(self) -> None:
        for handle in self.handles:
            handle.wait()
        if self._finish:
            inferred = any(output.is_inference() for output in self._outputs)
            with torch.inference_mode(inferred), torch.no_grad():
                self._finish()

    def _done(self, within: float = 0) -> bool:
        """The same for the program, which may use the outputs next."""
        if done := self.poll(within):
            self._order.join(self._outputs)
        return done

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = (timeout or self._timeout).total_seconds()
        if not self._done(seconds if seconds > 0 else math.inf):
            raise dist.DistBackendError(f"a collective is still waiting after {seconds:g} s")
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self._done()

    def is_success(self) -> bool:
        return self._done() and not self._error

    def exception(self) -> Exception | None:
        return self._error if self._done() else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def synchronize(self) -> None:
        self.wait()

    def get_future(self) -> Future:
        if self._future is None:
            self._future = Future(self._outputs)
            if _completer.is_this_thread() or not any_thread_may_call():
                self.poll(math.inf)
                self._complete()
            else:
                _completer.add(self)
            # DDP waits in C++, where neither Ctrl-C nor our errors would reach the program.
            after_backward(self.wait)
        return self._future

    def _complete(self) -> None:
        assert self._future is not None
        with self._order.finishing():  # the future records the current stream
            self._future.settle(self._outputs, self._error)


class Completer:
    """Completes futures, and so runs their callbacks, in order. Its thread ends when none is left."""

    def __init__(self) -> None:
        self._queue: collections.deque[Work] = collections.deque()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def add(self, work: Work) -> None:
        with self._lock:
            self._queue.append(work)
            if not self._thread:
                # No daemon: one that the interpreter stops inside torch aborts the process.
                self._thread = threading.Thread(target=self._run, name="hvd futures", daemon=False)
                self._thread.start()

    def _next(self) -> Work | None:
        with self._lock:
            if self._queue:
                return self._queue.popleft()
            self._thread = None
            return None

    def _run(self) -> None:
        while work := self._next():
            try:
                while not work.poll():
                    if not threading.main_thread().is_alive():
                        return
                    work._ended.wait(NAP)
            except Error as error:  # Halved was shut down
                work._error = error
            work._complete()


_completer = Completer()
