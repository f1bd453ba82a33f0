"""Which files of a stored log count.

A store cannot refuse a late upload, and a writer may stall in the middle of one for longer than its lease. So whoever
resumes an unsealed session N first writes `N.fence`, the names that it goes on from. Whatever else turns up from
sessions up to N is no part of the log.
"""

import re
from collections.abc import Iterable

from recorder.remote.store import Store


def session_of(name: str) -> int:
    """0 for a name that belongs to no session."""
    match = re.match(r"\d+(?=[-.])", name)
    return int(match[0]) if match else 0


def last_fence(names: Iterable[str]) -> int:
    return max((session_of(name) for name in names if name.endswith(".fence")), default=0)


def write_fence(store: Store, run_id: str, session: int, names: Iterable[str]) -> None:
    kept = sorted(name for name in names if 0 < session_of(name) <= session)
    store.write(f"{run_id}/log/{session:04}.fence", "\n".join(kept).encode())


def log_files(store: Store, run_id: str) -> dict[str, int]:
    """The size of each file that counts, by name."""
    sizes = store.sizes(f"{run_id}/log")
    if not (fence := last_fence(sizes)):
        return sizes
    own = f"{fence:04}.fence"
    kept = {own, *store.read(f"{run_id}/log/{own}").decode(errors="replace").split()}
    return {name: size for name, size in sizes.items() if name in kept or not 0 < session_of(name) <= fence}
