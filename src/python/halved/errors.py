"""An exception for each hvd_status."""


class Error(RuntimeError):
    """A call failed. Unless it is a FinalError, buffers are untouched and Halved stays usable."""


class ArgumentError(Error, ValueError):
    """An argument or a setting was refused, on this rank or another."""


class StateError(Error):
    """Halved is not running in this process, or the call came at the wrong time."""


class MismatchError(Error):
    """Ranks disagree on the call or on a shared setting."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class FileError(Error):
    """A file could not be written or read, or is damaged."""


class FinalError(Error):
    """The call's output is undefined, and later calls fail: end the process."""


class TimedOutError(FinalError):
    """Nothing moved for HVD_TIMEOUT seconds."""


class TransportError(FinalError):
    """MPI failed."""


class DeviceError(FinalError):
    """CUDA or NCCL failed."""


BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: StateError,
    3: MismatchError,
    4: TimedOutError,
    5: TransportError,
    6: OutOfMemoryError,
    7: DeviceError,
    8: FileError,
}
