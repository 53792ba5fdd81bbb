"""Memory, in a process that does nothing but take in records."""

import gc

import pyarrow as pa

_REUSED_BYTES = 8 * 2**20


def tune_for_intake() -> None:
    # Records hold no cycles, so the frequent searches for them are wasted.
    gc.freeze()
    gc.set_threshold(50_000)
    # Once glibc has freed a block this large it reuses smaller ones, where it would have asked the kernel for
    # fresh pages for every batch. See M_MMAP_THRESHOLD in https://man7.org/linux/man-pages/man3/mallopt.3.html
    bytes(_REUSED_BYTES)


def make_room(request_bytes: int) -> None:
    """Each stage of a large request frees memory that the next cannot reuse, so hand it to the system."""
    if request_bytes > _REUSED_BYTES:
        pa.default_memory_pool().release_unused()
