"""The `tfparcel` command's entry point.

It stands outside the package because TensorFlow reads its log level once, as the package imports it.
"""

import gc
import os
import sys
from typing import Any

_RUN_USERS_CODE = {"transform", "execute", "worker"}


def import_tensorflow_quietly() -> None:
    """Hides TensorFlow's log unless TF_CPP_MIN_LOG_LEVEL is set. Some of it comes before that level is read."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    sys.stderr.flush()
    terminal = os.dup(2)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            import tensorflow  # noqa: F401
        finally:
            sys.stderr.flush()
            os.dup2(terminal, 2)
            os.close(terminal)


class _BeforeTfparcel:
    """Sees the first import of tfparcel coming, whichever command makes it. Many never do."""

    def find_spec(self, name: str, *where: Any) -> None:
        if name == "tfparcel" and "tensorflow" not in sys.modules:
            gc.disable()
            try:
                import_tensorflow_quietly()
            finally:
                gc.freeze()  # what it has made stays, so no collection need look at it
                gc.enable()


class _WithoutPandas:
    """pyarrow imports pandas if it can, to tell its types. That would be half the time of a short command."""

    def find_spec(self, name: str, *where: Any) -> None:
        if name == "pandas" and "tensorflow" not in sys.modules:
            raise ModuleNotFoundError("this command needs no pandas", name=name)


def main() -> None:
    gc.set_threshold(50_000)  # importing TensorFlow and Beam makes millions of objects, and no garbage
    sys.setswitchinterval(0.0005)  # a worker that returns from native code should not wait long for the GIL
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.meta_path.insert(0, _BeforeTfparcel())
    if _RUN_USERS_CODE.isdisjoint(sys.argv[1:2]):
        sys.meta_path.insert(0, _WithoutPandas())
    from tfparcel_cli.main import cli

    try:
        cli(prog_name="tfparcel")
    finally:
        gc.freeze()  # or else Python spends most of a second on collections as it exits
