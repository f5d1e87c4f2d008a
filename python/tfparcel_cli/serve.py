"""What `tfparcel dispatcher` and `tfparcel worker` share."""

import signal
import threading
from collections.abc import Callable
from typing import Any

import click

port_option = click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default any free one.")
public_option = click.option(
    "--public", is_flag=True, help="Needed as consent: it listens on every interface, and runs code for anyone."
)


def serve(start: Callable[[], Any], host: str, stop: Callable[[Any], object]) -> None:
    """Starts a server, prints its address, and gives it to `stop` at SIGINT or SIGTERM."""
    from tfparcel._compat.data_service import port_of

    # A worker waits for its dispatcher in C++, where Python's handler would never run.
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        server = start()
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    except RuntimeError as error:  # what TensorFlow's servers raise
        raise OSError(f"the server did not start: {error}") from None
    finally:
        signal.signal(signal.SIGINT, previous)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    click.echo(f"{host}:{port_of(server)}")
    # Python handles a signal that one of gRPC's threads received only when this thread wakes.
    while not stopping.wait(0.5):
        pass
    stop(server)
