"""Recently decompressed blocks, shared by the threads of a process within one memory budget."""

import threading
from collections.abc import Callable, Hashable
from typing import Protocol, cast

from cachetools import LRUCache, cached

#: Enough for one row of search tiles across the widest mosaics, so that no block is decoded twice for it.
BUDGET_BYTES = 256 * 2**20


class Block(Protocol):
    """A value with a known size in memory."""

    @property
    def nbytes(self) -> int: ...


class BlockCache:
    """An LRU cache. A block that several threads request is loaded by only one of them."""

    def __init__(self, budget_bytes: int) -> None:
        # A block over the budget evicts all the others, but is still cached.
        cache: LRUCache[Hashable, Block] = LRUCache(
            budget_bytes, lambda block: min(block.nbytes, budget_bytes)
        )
        memoise = cached(cache, key=lambda key, load: key, condition=threading.Condition())
        self._get_block = memoise(lambda key, load: load())

    def get[T: Block](self, key: Hashable, load: Callable[[], T]) -> T:
        """Return the block for ``key``, calling ``load`` if it is not cached."""
        return cast(T, self._get_block(key, load))

    def clear(self) -> None:
        """Evict every block."""
        self._get_block.cache_clear()


BLOCKS = BlockCache(BUDGET_BYTES)
