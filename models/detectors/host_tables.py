"""Room in the site's tables of hosts, shared so that one user's names cannot push out others."""

from collections import Counter
from collections.abc import Collection
from typing import Final

SHARED: Final = ""  # stands for the owner of a host that several have used
OWN_SHARE: Final = 0.1  # an owner with this much of a full table makes room among their own hosts


def claim_host(
    hosts: Collection[str], owners: dict[str, str], host: str, owner: str, capacity: int
) -> list[str]:
    """Notes in `owners` who alone has used a host. Returns those to drop before it is added.

    `hosts` has the least recently used first.
    """
    if host in hosts:
        if owners.get(host, owner) != owner:
            del owners[host]
        return []
    dropped: list[str] = []
    if len(hosts) >= capacity:
        held = Counter(owners.get(each, SHARED) for each in hosts)
        loser = owner if held[owner] >= OWN_SHARE * capacity else max(held, key=held.__getitem__)
        dropped = [each for each in hosts if owners.get(each, SHARED) == loser]
        del dropped[(len(dropped) + 1) // 2 :]
        for each in dropped:
            owners.pop(each, None)
    owners[host] = owner
    return dropped
