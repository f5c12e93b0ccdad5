"""Runs an unchanged PyTorch script, and compresses the gradients of its DDP and fully_shard models.

torchrun --nnodes 2 ... -m halved --codec q4 train.py [ARG...]
"""

import argparse
import os
import sys

from . import unedited
from .errors import Error
from .launch import launcher
from .options import check_codec


def _steps(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of steps, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m halved",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    codec = os.environ.get("HVD_CODEC") or "q4"
    parser.add_argument("--codec", default=codec, help="for the gradients (HVD_CODEC, or else q4)")
    parser.add_argument(
        "--warmup", type=_steps, default=0, metavar="N", help="how many steps go exact first (0)"
    )
    parser.add_argument(
        "--weights", default="none", metavar="CODEC", help="for FSDP's allgather of weights (none)"
    )
    parser.add_argument("-m", action="store_true", help="the script is a module's name")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    return parser


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if sys.flags.ignore_environment:
        parser.error("it works through PYTHONPATH, which Python's -E and -I turn off")
    if not given.m and not os.path.exists(given.script):
        parser.error(f"there is no script {given.script}")
    try:
        check_codec(given.codec)
        check_codec(given.weights)
    except Error as error:
        parser.error(str(error))
    launcher.adopt_srun()
    unedited.pass_on(unedited.Settings(given.codec, given.warmup, given.weights))
    flags = sys.orig_argv[1 : -len(sys.argv)]  # the interpreter's own, up to the word "halved"
    flags = flags[:-1] if flags[-1:] == ["-m"] else flags
    # From sys.argv, since argparse drops a "--" that is meant for the script.
    after = sys.argv[len(sys.argv) - len(given.arguments) :]
    if sys.argv[-len(after) - 1] == "--":
        after.insert(0, "--")
    script = ["-m", given.script] if given.m else [given.script]
    os.execv(sys.executable, [sys.executable, *flags, *script, *after])


main()
