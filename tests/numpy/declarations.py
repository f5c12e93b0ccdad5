"""Has the C compiler confirm that what ctypes is told agrees with the headers."""

import ctypes
import os
import subprocess

from halved import errors, library

STRUCTS = {
    "hvd_options": library.COptions,
    "hvd_room": library.CRoom,
    "hvd_mesh_place": library.CMeshPlace,
    "hvd_statistics": library.CStatistics,
    "hvd_internal_network": library.CNetwork,
}
STATUSES = {
    "ARGUMENT": errors.ArgumentError,
    "STATE": errors.StateError,
    "MISMATCH": errors.MismatchError,
    "TIMEOUT": errors.TimedOutError,
    "TRANSPORT": errors.TransportError,
    "MEMORY": errors.OutOfMemoryError,
    "DEVICE": errors.DeviceError,
    "FILE": errors.FileError,
}


def facts():
    for name, struct in STRUCTS.items():
        yield f"sizeof({name})", ctypes.sizeof(struct)
        for field, kind in struct._fields_:
            yield f"offsetof({name}, {field})", getattr(struct, field).offset
            yield f"sizeof((({name} *)0)->{field})", ctypes.sizeof(kind)
    for prefix, words in (
        ("HVD_", library.TYPES),
        ("HVD_ALGORITHM_", library.ALGORITHMS),
        ("HVD_MESH_", library.MESH_AXES),
    ):
        for value, word in enumerate(words):
            yield prefix + word.upper().replace("-", "_"), value
    for op in library.Op:
        yield f"HVD_{op.name}", op.value
    status_of = {kind: status for status, kind in errors.BY_STATUS.items()}
    for name, kind in STATUSES.items():
        yield f"HVD_ERR_{name}", status_of[kind]


lines = ['#include "src/api/internal.h"', "#include <stddef.h>"]
lines += [f'_Static_assert({left} == {right}, "{left}");' for left, right in facts()]
compiler = [os.environ.get("CC", "cc"), "-Iinclude", "-I.", "-fsyntax-only", "-xc", "-"]
subprocess.run(compiler, input="\n".join(lines), text=True, check=True)
