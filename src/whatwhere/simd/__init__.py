"""Kernels: Python functions compiled for this CPU's vector unit, and the threads that run them.

A kernel is written once, with the operations of `whatwhere.simd.vector`. Only this package knows
which CPU it runs on. ``docs/development/kernels.md`` is the guide.
"""

from whatwhere.simd.kernels import inline, kernel
from whatwhere.simd.threads import in_parallel, set_threads, shares, stream_in_parallel, thread_count

__all__ = ["in_parallel", "inline", "kernel", "set_threads", "shares", "stream_in_parallel", "thread_count"]
