"""Private networks for containers, kept from job to job because making one costs more than the rest of a start.

An idle container holds each network namespace, and one job at a time joins it. A job has no capabilities, so it cannot
change the network, and its sockets go when it ends.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from docker import APIClient

from runners.sandboxes.engine import engine_errors

_FILES = {"HostsPath": "/etc/hosts", "ResolvConfPath": "/etc/resolv.conf", "HostnamePath": "/etc/hostname"}


class Network(NamedTuple):
    mode: str
    shared_files: tuple[tuple[str, str], ...] = ()
    """Every container that joins gets these same files, so one that runs as root must get them read-only."""


class Networks:
    def __init__(self, client: APIClient, create: Callable[..., str]) -> None:
        self._client, self._create = client, create
        self._idle: dict[str, list[Network]] = defaultdict(list)

    @contextmanager
    def lease(self, kind: str, image: str) -> Iterator[Network]:
        """`host`, or sole use of a `bridge` or `none` network. After an error it is not used again: it may be lost."""
        if kind == "host":
            yield Network(kind)
            return
        try:
            network = self._idle[kind].pop()
        except IndexError:
            network = self._hold(kind, image)
        yield network
        self._idle[kind].append(network)

    def _hold(self, kind: str, image: str) -> Network:
        host_config = self._client.create_host_config(
            network_mode=kind,
            cap_drop=["ALL"],
            sysctls={"net.ipv4.tcp_max_tw_buckets": "0"},  # or a port that one job closed would be busy for the next
        )
        holder = self._create(image, ["/bin/sh", "-c", "read -r never"], detach=True, host_config=host_config)
        with engine_errors():
            self._client.start(holder)
            details = self._client.inspect_container(holder)
        files = tuple((details[key], target) for key, target in _FILES.items() if details.get(key))
        return Network(f"container:{holder}", files)
