"""The fixed order of a task's items. Profile quick and `--limit` are prefixes of it."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping


def item_hash(task: str, item_id: str) -> bytes:
    return hashlib.sha256(f"{task}\0{item_id}".encode()).digest()


def sample_order(task: str, strata: Mapping[str, str]) -> list[str]:
    """The ids of `strata` (id to stratum), ordered so that every prefix keeps each stratum's share.

    Items are ranked by hash within their stratum, and the strata are merged as seats are given out by
    the Sainte-Laguë method. Neither a random generator nor the order of the rows has a part in it.
    """
    members: dict[str, list[tuple[bytes, str]]] = defaultdict(list)
    for item_id, stratum in strata.items():
        members[stratum].append((item_hash(task, item_id), item_id))
    places = [
        ((2 * rank + 1) / len(group), hashed, item_id)
        for group in members.values()
        for rank, (hashed, item_id) in enumerate(sorted(group))
    ]
    return [item_id for _, _, item_id in sorted(places)]
