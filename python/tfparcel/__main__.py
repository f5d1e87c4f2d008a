"""`python -m tfparcel`, which is the command."""

import importlib

# By name, as its entry point is: the command stands above this package.
importlib.import_module("tfparcel_cli.main").cli(prog_name="tfparcel")
