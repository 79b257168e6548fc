"""Decide which addresses a stranger's table may send this computer to."""

import socket
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

from urllib3.exceptions import ProtocolError
from urllib3.util import make_headers, parse_url

from fieldkey.errors import FieldkeyError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some versions of Python call these global: protocol assignments, 6to4 relays, and Azure's host service.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")))


class FetchError(Exception):
    """Says why a photo did not come, without its address. Trying again at once would not help."""


class PassingError(FetchError, ProtocolError):
    """Marks a failure that may pass, so urllib3 tries again."""


class TooSlowError(FetchError):
    """Marks a photo that used up its time."""


class StoppedError(Exception):
    """Ends a waiting thread once the run has ended."""


@dataclass(frozen=True)
class Proxy:
    """Holds where a proxy is, and the headers that sign in to it."""

    host: str
    port: int
    headers: dict[str, str] = field(repr=False)


def proxy_for(scheme: str, authority: str) -> Proxy | None:
    """Return the proxy that the environment or the system sets for a host, if any."""
    typed = getproxies().get(scheme, "").strip()
    if not typed or proxy_bypass(authority):
        return None
    # The setting is not quoted, since it may hold a password.
    unusable = FieldkeyError(
        f"The proxy that {scheme.upper()}_PROXY or the system names cannot be used. "
        "Give it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or unset it."
    )
    try:
        parts = parse_url(typed if "://" in typed else f"http://{typed}")
        headers = make_headers(proxy_basic_auth=unquote(parts.auth, "latin-1") if parts.auth else None)
    except ValueError:
        raise unusable from None
    if parts.scheme != "http" or not parts.host:
        raise unusable
    return Proxy(plain_host(parts.host), parts.port or 80, headers)


def is_public(text: str) -> bool:
    """Say whether an IP address lies on the public internet. One that wraps an IPv4 address is judged by that."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if wrapped := address.ipv4_mapped or address.sixtofour:
            return is_public(str(wrapped))
        if address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


@dataclass(frozen=True)
class AddressGuard:
    """Keeps requests to public addresses, and to the hosts that the user allows."""

    allow_private: bool = False
    allowed_hosts: frozenset[str] = frozenset()

    def trusts(self, host: str) -> bool:
        """Say whether the user allows this host to have a private address."""
        return self.allow_private or host in self.allowed_hosts

    def resolve(self, host: str, port: int) -> list[str]:
        """Return the IP addresses that may be connected to. Connect to these: a second look-up could give others."""
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except UnicodeError as error:
            raise FetchError(f"{host!r} is not a host's name.") from error
        except OSError as error:
            raise PassingError(f"The host {host} was not found. Check the address and your connection.") from error
        if self.trusts(host):
            return found
        if public := [address for address in found if is_public(address)]:
            return public
        raise FetchError(
            f"{host} is not a public address. If you trust the table, add --allow-private, "
            f"or --allow-host {host} for this host alone."
        )


def plain_host(host: str) -> str:
    """Return a host's name in the form in which names are compared."""
    return host.strip("[]").rstrip(".").lower()
