"""Which network interface joins this process to the others of its run."""

import ipaddress
import socket

import psutil
from torch.distributed import Store


def shared_interface(store: Store, master: str, rank: int, size: int) -> str | None:
    """The interface by which this host reaches `master` or, on that host itself, by which it reaches another.

    Left alone, gloo takes the address of the host's own name, which is often a loopback or a management address.
    """
    mine = _address_towards(master)
    store.set(f"address/{rank}", mine)
    if _is_loopback(mine):
        everyone = (store.get(f"address/{other}").decode() for other in range(size))
        mine = next((_address_towards(address) for address in everyone if not _is_loopback(address)), mine)
    for name, addresses in psutil.net_if_addrs().items():
        if any(entry.address.partition("%")[0] == mine for entry in addresses):
            return name
    return None


def _address_towards(host: str) -> str:
    """Connecting a datagram socket asks the routing table, and sends nothing."""
    for family, kind, _, _, address in socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM):
        try:
            with socket.socket(family, kind) as probe:
                probe.connect(address)
                return probe.getsockname()[0]
        except OSError:
            continue  # such as an IPv6 address, on a host without that route
    raise OSError(f"There is no route to {host}.")


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
