"""The ``whatwhere`` command: it parses, calls the library, and presents.

A command's file imports the library only through the lazy ``whatwhere`` names or inside functions, so
that help needs no NumPy, and no command pays for another's imports.
"""

import gc
import os
import sys


def main() -> None:
    """Run the command line as a process of its own."""
    # Work is shared out by whatwhere's own threads. BLAS reads these when NumPy is first imported.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    try:
        from whatwhere.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
