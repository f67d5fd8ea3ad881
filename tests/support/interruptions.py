"""Stopping a catalog's writer at each of its steps in turn."""

import itertools
import os
import shutil
import signal

import pytest
from catalogs import exit_code, forked

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.store.backends import FolderStore


def before_each_call(patch, owner, name, hook):
    function = getattr(owner, name)

    def hooked(*arguments):
        hook(*arguments)
        return function(*arguments)

    patch.setattr(owner, name, hooked)


def at_step(step, action):
    steps = itertools.count()
    return lambda *_: action() if next(steps) == step else None


def copies_of(original):
    """Without end, beside it."""
    return (shutil.copytree(original, original.with_name(str(step))) for step in itertools.count())


def killed_copies(original, write):
    """Copies of a catalog whose writer was killed ever later. The last one's writer has finished."""
    for step, path in enumerate(copies_of(original)):
        code = exit_code(forked(_write_until, step, path, write))
        assert code == -signal.SIGKILL or (code == 0 and step > 0)
        yield path
        if code == 0:
            return


def _write_until(step, path, write):
    def traced(connection):
        connection.execute("PRAGMA cache_size = 0")  # A transaction then reaches the file half done.
        connection.set_trace_callback(lambda statement: statement.startswith(("INSERT", "UPDATE")) and hook())
        return connection

    patch, connect = pytest.MonkeyPatch(), FolderStore.connect
    hook = at_step(step, lambda: os.kill(os.getpid(), signal.SIGKILL))
    patch.setattr(FolderStore, "connect", lambda folder: traced(connect(folder)))
    for owner, name in (os, "fsync"), (FolderStore, "delete"):
        before_each_call(patch, owner, name, hook)
    write(Catalog(path))
    os._exit(0)  # without closing anything
