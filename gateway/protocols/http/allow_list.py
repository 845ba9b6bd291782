"""What a forward proxy may reach: the value of `--forward-proxy`.

    allowed = parse_allow_list("*.example, 10.1.0.0/16")
    allowed.allows("old.example", ip_address("10.1.2.3"))       # True, since the address is listed
    allowed.allows("old.example", ip_address("192.168.0.1"))    # False, since a name opens no private address

The list judges a name together with an address that the name has. The caller resolves the name once and
dials that very address, so a name server cannot answer the check one way and the dial another.
"""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

IPAddress = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

#: The cause of a refused dial starts with this, which is how the relay tells a 403 from a 502.
REFUSAL = "--forward-proxy does not allow"
#: Unless its address is listed, a tunnel may lead only to this port.
HTTPS_PORT = 443

# Labels (RFC 1035 §2.3.4), with the underscores that sites do use.
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_LONGEST_NAME = 253
_DOT = re.compile("[.。．｡]")
#: Python's IDNA 2003 maps these away, which gives another site's name. Browsers keep them (UTS #46).
_DEVIATION = re.compile("([ßς\u200c\u200d])")

_IPV4_MAPPED = IPv6Network("::ffff:0:0/96")
#: The last 32 bits of these are an IPv4 address.
_ENDING_IN_IPV4 = (
    _IPV4_MAPPED,  # RFC 4291 §2.5.5.2
    IPv6Network("::/96"),  # IPv4-compatible, RFC 4291 §2.5.5.1
    IPv6Network("::ffff:0:0:0/96"),  # IPv4-translated, RFC 2765 §2.1
    IPv6Network("64:ff9b::/96"),  # NAT64, RFC 6052 §2.1
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
#: Some versions of Python take these for global (RFC 6890 §2.2.2, RFC 7526, RFC 9637).
_SPECIAL_PURPOSE = (IPv4Network("192.0.0.0/24"), IPv4Network("192.88.99.0/24"), IPv6Network("3fff::/20"))


@dataclass(frozen=True)
class AllowList:
    #: Whether every name is listed.
    public: bool = False
    #: Host names in lower case. One that starts with `*.` stands for every name below the rest.
    names: tuple[str, ...] = ()
    networks: tuple[Network, ...] = ()

    def __str__(self) -> str:
        entries = ["public", *self.names] if self.public else list(self.names)
        for network in self.networks:
            is_one_address = network.num_addresses == 1
            entries.append(str(network.network_address if is_one_address else network))
        return ",".join(entries)

    def may_allow(self, host: str) -> bool:
        """Whether `host` is worth looking up. A query would tell a stranger's name server something."""
        return bool(self.networks) or self._lists_name(host)

    def allows(self, host: str, address: IPAddress, tunnel_port: int | None = None) -> bool:
        """Whether `host` may be reached at `address`. `tunnel_port` is the port of a CONNECT."""
        address = unwrapped(address)
        # To dial 0.0.0.0 is to dial this machine under another name.
        if address.is_unspecified:
            return False
        if any(address in network for network in self.networks):
            return True
        if tunnel_port not in (None, HTTPS_PORT):
            return False
        return self._lists_name(host) and _is_globally_routable(address)

    def _lists_name(self, host: str) -> bool:
        host = host.lower().removesuffix(".")
        if self.public or host in self.names:
            return True
        return any(name.startswith("*.") and host.endswith(name[1:]) for name in self.names)


def parse_allow_list(text: str) -> AllowList:
    """Raises ValueError with the cause."""
    public = False
    names = []
    networks = []
    for entry in map(str.strip, text.split(",")):
        if entry.lower() == "public":
            public = True
        elif "://" in entry:
            raise ValueError(f"{entry!r} is a URL; give its host alone")
        elif ":" in entry or "/" in entry or entry.rpartition(".")[2].isdigit():
            networks.append(_parse_network(entry))
        else:
            names.append(_parse_name(entry))
    return AllowList(public, tuple(names), tuple(networks))


def ascii_host_name(text: str) -> str | None:
    """The name as DNS spells it, or None if it is not a host's name."""
    try:
        name = ".".join(map(_ascii_label, _DOT.split(text))).lower()
    except UnicodeError:
        return None
    bare = name.removesuffix(".")
    return name if len(bare) <= _LONGEST_NAME and _HOST_NAME.fullmatch(bare) else None


def _ascii_label(label: str) -> str:
    parts = _DEVIATION.split(label.replace("ẞ", "ß"))
    if len(parts) == 1:
        return label.encode("idna").decode()
    from encodings.idna import nameprep

    parts[::2] = map(nameprep, parts[::2])
    return "xn--" + "".join(parts).encode("punycode").decode()


def unwrapped(address: IPAddress) -> IPAddress:
    """The IPv4 address that an IPv6 one leads to, if it has one inside it."""
    # :: and ::1 have none. Since Python 3.13, `is_loopback` is true of ::ffff:127.0.0.1 too.
    if isinstance(address, IPv4Address) or int(address) <= 1:
        return address
    if any(address in network for network in _ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    if address.teredo:
        return address.teredo[1]  # The client's, which follows its server's.
    return address.sixtofour or address


def _is_globally_routable(address: IPAddress) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    if address.is_multicast or any(address in network for network in _SPECIAL_PURPOSE):
        return False
    return address.is_global


def _parse_network(entry: str) -> Network:
    try:
        network = ip_network(entry.replace("[", "").replace("]", ""))
    except ValueError:
        raise ValueError(
            f"{entry!r} is neither an address nor a network such as 10.1.0.0/16; an entry takes no port"
        ) from None
    if isinstance(network, IPv6Network) and network.subnet_of(_IPV4_MAPPED):
        return IPv4Network((network.network_address.packed[-4:], network.prefixlen - 96))
    return network


def _parse_name(entry: str) -> str:
    wildcard = "*." if entry.startswith("*.") else ""
    name = ascii_host_name(entry.removeprefix(wildcard))
    if name is None:
        raise ValueError(f"{entry!r} is not public, a name such as old.example or *.example, or a network")
    return wildcard + name.removesuffix(".")
