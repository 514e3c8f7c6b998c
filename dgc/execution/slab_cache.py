"""The process-wide cache that keeps slabs between passes."""

from collections.abc import Hashable
from threading import RLock

from dgc.graph.graph import Slab


class SlabCache:
    """Slabs keyed by job and span. A full cache rejects new slabs instead of evicting old ones.

    Passes read slabs cyclically, so LRU eviction would miss on every access.
    """

    def __init__(self) -> None:
        self.nbytes = 0
        self._entries: dict[tuple[str, Hashable], tuple[Slab, int]] = {}
        self._lock = RLock()  # Reentrant, because a weakref finalizer may call `evict_job`.

    def get_slab(self, job_id: str, span: Hashable) -> Slab | None:
        return self._entries.get((job_id, span), (None,))[0]

    def admit_slab(self, job_id: str, span: Hashable, slab: Slab, nbytes: int, limit: int) -> None:
        """Cache a slab that owns `nbytes`, unless the cache would then exceed `limit` bytes."""
        key = job_id, span
        with self._lock:
            if key not in self._entries and (not nbytes or self.nbytes + nbytes <= limit):
                self._entries[key] = slab, nbytes
                self.nbytes += nbytes

    def shrink_to(self, limit: float) -> None:
        with self._lock:
            while self.nbytes > max(limit, 0):
                self.nbytes -= self._entries.popitem()[1][1]

    def evict_job(self, job_id: str) -> int:
        """Evict a job's slabs, and return the number of bytes freed."""
        with self._lock:
            keys = [key for key in list(self._entries) if key[0] == job_id]
            freed_bytes = sum(self._entries.pop(key)[1] for key in keys)
            self.nbytes -= freed_bytes
        return freed_bytes


SLAB_CACHE = SlabCache()
