"""`tfparcel dispatcher`: runs the dispatcher of tf.data service."""

import click

from tfparcel_cli.serve import port_option, public_option, serve


@click.command(short_help="Run a tf.data service dispatcher that has tfparcel's ops.")
@port_option
@public_option
@click.option("--work-dir", metavar="PATH", help="Keep the state here, and resume from it after a restart.")
def command(port: int, public: bool, work_dir: str | None) -> None:
    """Run a tf.data service dispatcher until interrupted, and print its address."""
    from tfparcel import service

    serve(lambda: service.start_dispatcher(port, public=public, work_dir=work_dir), "localhost", lambda it: it.stop())
