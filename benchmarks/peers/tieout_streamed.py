"""The `tieout` command with no digests from the servers, so that it reads every row of both sides."""

from pkgutil import resolve_name

from tieout.cli import main
from tieout.cli.startup import start_lean

start_lean(None)  # as the command does, before it imports the library
resolve_name("tieout.steps.sieve").has_safe_spelling = lambda pair: False
main()
