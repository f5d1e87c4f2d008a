"""`tfparcel worker`: runs a worker of tf.data service."""

import os

import click

from tfparcel_cli.serve import port_option, public_option, serve


@click.command(short_help="Run a tf.data service worker that has tfparcel's ops.")
@click.argument("dispatcher")
@port_option
@public_option
@click.option("--host", default="localhost", show_default=True, help="The name by which readers reach this worker.")
def command(dispatcher: str, port: int, public: bool, host: str) -> None:
    """Work for the tf.data service dispatcher at DISPATCHER, which is HOST:PORT, until interrupted."""
    from tfparcel import service

    if public:
        click.echo(f"waiting for the dispatcher at {dispatcher}", err=True)
    # A worker has nothing to save, and its own `stop` can wait a minute for the autotuner of each unfinished task.
    serve(lambda: service.start_worker(dispatcher, port, public=public, host=host), host, lambda _: os._exit(0))
