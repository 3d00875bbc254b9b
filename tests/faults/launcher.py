"""Runs in processes of their own, which are there to be killed. They fork from one that has done the importing."""

import multiprocessing
import os
import re
import resource
import signal
import sys
from contextlib import nullcontext
from functools import partial, wraps
from importlib import import_module
from pathlib import Path

from faults.moments import at
from support.databases import ENGINES

import tieout
from tieout.errors import TieoutError

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "tieout.api",
        "tieout.cli",
        "tieout.runner.local",
        "pandas",
        "pymysql",
        "unittest.mock",
        "tieout.engines.sql.engine",
        *(f"tieout.engines.{e}.session" for e in ENGINES),
    ]
)
_READS = re.compile("SELECT|SHOW|SET|DESCRIBE|PRAGMA|EXPLAIN|WITH|START|.*READ ONLY")


def start(work, *arguments, **named):
    process = _FORKS.Process(target=work, args=arguments, kwargs=named)
    process.start()
    return process


def ended(process, seconds=60):
    process.join(seconds)
    status = process.exitcode
    process.kill()
    assert status is not None, "The process did not end."
    return status


def copy(source, target, settings, kill_after_write=None, full_at=None, error_file=None, environment=()):
    os.environ.update(environment)
    if kill_after_write:
        _die_after(kill_after_write)
    try:
        with (
            at(full_at, partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))) if full_at else nullcontext()
        ):
            sys.exit(0 if tieout.copy(source, "t", target, "t", **settings).published else 1)
    except TieoutError as error:
        if not error_file:
            raise
        Path(error_file).write_text(f"{type(error).__name__}: {error}")
        sys.exit(2)


def undo(target, kill_after_write):
    _die_after(kill_after_write)
    sys.exit(0 if tieout.undo(target, "t").undoes else 1)


def run(project, kill_after):
    """`kill_after` is a module and the path of a function in it."""
    module, *owners, name = kill_after
    owner = import_module(module)
    for part in owners:
        owner = getattr(owner, part)
    setattr(owner, name, _then(getattr(owner, name), lambda *arguments: _die()))
    tieout.run("t", project=project)


def command(output, *words):
    """The command line, with its standard output and error in two files of the folder `output`."""
    from tieout.cli import main

    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(Path(output) / name, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["tieout", *words]
    main()


def _die_after(count):
    from tieout.engines.sql.session import Session

    def counted(session, statement, *rest):
        nonlocal count
        count -= not (isinstance(statement, str) and _READS.match(statement))
        if not count:
            _die()

    for engine in Session.__subclasses__():
        engine.run, engine.insert = _then(engine.run, counted), _then(engine.insert, counted)


def _then(function, action):
    @wraps(function)
    def followed(*arguments, **named):
        result = function(*arguments, **named)
        action(*arguments)
        return result

    return followed


def _die():
    os.kill(os.getpid(), signal.SIGKILL)
