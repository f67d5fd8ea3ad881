"""The ``whatwhere`` command: it parses, calls the library, and presents.

A command's file imports the library only through the lazy ``whatwhere`` names or inside functions, so
that help needs no NumPy, and no command pays for another's imports.
"""

import gc
import os
import sys
from contextlib import suppress

from whatwhere.cli.signals import stoppable


def main() -> None:
    """Run the command line as a process of its own."""
    # Work is shared out by whatwhere's own threads. BLAS reads these when NumPy is first imported.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    if sys.stdout is None or sys.stderr is None:  # as after `2>&-`
        nowhere = open(os.devnull, "w")  # noqa: PTH123, SIM115 (open until the exit)
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    with stoppable():
        from whatwhere.cli.app import run

        status = run()
    if status:
        with suppress(OSError):  # On a full disk, the flush at exit would complain a second time.
            sys.stdout.close()
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
