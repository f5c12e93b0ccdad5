"""Makes CPU tensors pass for CUDA's, with streams that know which writes they come after."""

import contextlib
import itertools
import threading
from unittest import mock

import torch
from halved.torch import gpu_memory

_ticks = itertools.count(1)
_local = threading.local()


class Stream:
    def __init__(self):
        self.cuda_stream = next(_ticks)
        self.seen = {}  # for each stream, the latest of its writes that this one comes after

    def record_event(self):
        return dict(self.seen)

    def wait_event(self, event):
        for stream, tick in event.items():
            self.seen[stream] = max(tick, self.seen.get(stream, 0))

    def synchronize(self):
        raise AssertionError("the host waited for a stream")


class Gpu:
    def __init__(self):
        self.default = Stream()
        self.ours = Stream()  # the library's own
        self.writes = {}  # by storage: the stream and the tick of the latest copy into it
        self.users = {}  # by storage: the streams that the allocator knows to use it
        self.future_streams = []  # that were current as futures were completed

    def current(self, _device=None):
        return getattr(_local, "stream", self.default)

    @contextlib.contextmanager
    def on(self, stream):
        before, _local.stream = self.current(), stream
        try:
            yield stream
        finally:
            _local.stream = before

    @contextlib.contextmanager
    def device(self, _device):
        before, _local.has_device = getattr(_local, "has_device", False), True
        yield
        _local.has_device = before

    def stream(self, stream):
        assert getattr(_local, "has_device", False), "leaving would make a context on GPU 0"
        return self.on(stream)

    def is_ready(self, tensor, stream):
        """Whether work that is queued on the stream now would read the latest copy's values."""
        writer, tick = self.writes[key_of(tensor)]
        return stream.seen.get(writer, 0) >= tick

    def is_kept_for(self, tensor, stream):
        return stream in self.users.get(key_of(tensor), ())


def key_of(tensor):
    return tensor.untyped_storage().data_ptr()


@contextlib.contextmanager
def pretended():
    gpu = Gpu()
    stock_copy, stock_empty = torch.Tensor.copy_, torch.empty
    stock_set_result = torch.futures.Future.set_result

    def copy(target, source):
        stream = gpu.current()
        stream.seen[stream] = next(_ticks)
        gpu.writes[key_of(target)] = stream, stream.seen[stream]
        return stock_copy(target, source)

    def empty(*arguments, **keywords):
        made = stock_empty(*arguments, **keywords)
        gpu.users[key_of(made)] = [gpu.current()]
        return made

    def record_stream(tensor, stream):
        gpu.users.setdefault(key_of(tensor), []).append(stream)

    def set_result(future, result):
        gpu.future_streams.append(gpu.current())
        stock_set_result(future, result)

    with (
        mock.patch.multiple(torch.Tensor, is_cuda=True, copy_=copy, record_stream=record_stream),
        mock.patch.multiple(
            torch.cuda, current_stream=gpu.current, stream=gpu.stream, device=gpu.device
        ),
        mock.patch.multiple(gpu_memory, start_lending=mock.Mock(), stream_on=lambda _: gpu.ours),
        mock.patch.object(torch, "empty", empty),
        mock.patch.object(torch.futures.Future, "set_result", set_result),
    ):
        try:
            yield gpu
        finally:
            vars(_local).clear()
