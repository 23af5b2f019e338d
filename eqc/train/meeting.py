"""How the processes of one run find each other, and agree on a port for JAX's coordinator.

That coordinator shares its port with any other, and aborts its run if another run's process reaches it.
So it gets a port of its own, and the one that the user names is held only until all have met.
"""

import socket
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from eqc.diagnostics import EqcError

_SECONDS_TO_WAIT, _SECONDS_TO_GREET, _SECONDS_BETWEEN_TRIES = 300, 5, 0.1
_LONGEST_LINE = 64


class Cluster(NamedTuple):
    """Process 0 listens at the `host` and `port`."""

    processes: int
    process: int
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return self.host.startswith("127.") or self.host in ("localhost", "[::1]")

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


def meet(cluster: Cluster) -> Cluster:
    """Wait for all processes. The result has the port for JAX."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    return cluster._replace(port=(_visit if cluster.process else _receive)(cluster, deadline))


def _greeting(process: int, cluster: Cluster) -> bytes:
    return f"eqc process {process} of {cluster.processes}\n".encode()


def _line(peer: socket.socket) -> bytes:
    """Empty if none comes in time."""
    with suppress(OSError), peer.makefile("rb") as file:
        return file.readline(_LONGEST_LINE)
    return b""


def _server(cluster: Cluster, port: int) -> socket.socket:
    host = cluster.host.strip("[]") if cluster.is_loopback else ""
    is_dual = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=is_dual)
    except OSError as error:
        title = f"process 0 cannot listen at {cluster.address}"
        raise EqcError(title, help="name another port with --coordinator", notes=(str(error),)) from None


def _receive(cluster: Cluster, deadline: float) -> int:
    numbers = {_greeting(k, cluster): k for k in range(1, cluster.processes)}
    peers: dict[int, socket.socket] = {}
    with _server(cluster, cluster.port) as server, ExitStack() as connections:
        server.settimeout(_SECONDS_BETWEEN_TRIES)
        while awaited := set(numbers.values()) - set(peers):
            if time.monotonic() > deadline:
                raise EqcError(f"process {min(awaited)} has not come to {cluster.address}")
            with suppress(TimeoutError):
                peer = connections.enter_context(server.accept()[0])
                peer.settimeout(_SECONDS_TO_GREET)
                if number := numbers.get(_line(peer)):
                    peers[number] = peer  # It may have been started again.
                else:
                    peer.close()
        with _server(cluster, 0) as free:
            port: int = free.getsockname()[1]
        for peer in peers.values():
            peer.sendall(b"%d\n" % port)
    return port


def _visit(cluster: Cluster, deadline: float) -> int:
    while True:
        try:
            first = socket.create_connection((cluster.host.strip("[]"), cluster.port), _SECONDS_TO_GREET)
            break
        except OSError as error:
            if time.monotonic() > deadline:
                raise EqcError(f"process 0 has not come to {cluster.address}", notes=(str(error),)) from None
            time.sleep(_SECONDS_BETWEEN_TRIES)
    with first:
        first.settimeout(_SECONDS_TO_WAIT)
        first.sendall(_greeting(cluster.process, cluster))
        if (answer := _line(first).strip()).isdigit():
            return int(answer)
    raise EqcError(
        f"nothing at {cluster.address} is waiting for process {cluster.process} of {cluster.processes}",
        help="see the message of process 0; all need the same --processes, and each its own --process",
    )
