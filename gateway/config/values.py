"""Parsers for the values of options. Each takes text, and raises ValueError with the cause."""

import ipaddress
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from ..charsets import Charset, lookup, suggest_label

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Word = TypeVar("Word", bound=str)

ON = ("on", "true", "yes", "1")
OFF = ("off", "false", "no", "0")
#: The path of a Unix socket may have a comma of its own.
_BETWEEN_ADDRESSES = re.compile(r"(?i),(?=\s*(?:unix:|tls://|udp://|(?:[^,/]*:)?[0-9]+\s*(?:,|$)))")
#: An IPv4 address with a number that means something else in octal.
_OCTAL = re.compile(r"(?=[0-9.]*\b0+(?:[89]|[1-9][0-9]))[0-9]+(?:\.[0-9]+){3}")
_HOST_AND_PORT = re.compile(r"(?:(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^\s:/\[\]@$]+)):)?(?P<port>[0-9]+)")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest valid spelling, if one is near."""

    def fold(spelling: str) -> str:
        return spelling.lower().replace("_", "-").lstrip("-")

    import difflib  # Only a mistake needs it.

    spellings = {fold(spelling): spelling for spelling in reversed(list(known))}
    nearest = difflib.get_close_matches(fold(word), spellings, n=1)
    return f"; did you mean {spellings[nearest[0]]}?" if nearest else ""


class Address(NamedTuple):
    """A host and a port, or, with no port, the path of a Unix socket."""

    host: str
    port: int | None = None
    tls: bool = False
    udp: bool = False

    def __str__(self) -> str:
        host, port, tls, udp = self
        if port is None:
            return f"unix:{host}"
        where = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if tls:
            return f"tls://{where}"
        return f"udp://{where}" if udp else where


def address(text: str, *schemes: str) -> Address:
    """`schemes` are those that it may start with."""
    if text.lower().startswith("unix:") and text[5:] and "\0" not in text:
        return Address(text[5:])
    scheme = next((each for each in schemes if text.lower().startswith(each)), "")
    if not (match := _HOST_AND_PORT.fullmatch(text, len(scheme))):
        forms = ", ".join(["PORT, HOST:PORT, [V6]:PORT", *(f"{each}HOST:PORT" for each in schemes)])
        raise ValueError(f"{text!r} is not {forms} or unix:PATH")
    if (port := int(match["port"])) > 65535:
        raise ValueError(f"port {port} is above 65535")
    host = _ascii_host(match["host"] or "127.0.0.1")
    if match["v6"]:
        host = str(ipaddress.IPv6Address(match["v6"]))
    elif _OCTAL.fullmatch(host):
        raise ValueError(f"{host} has leading zeros, which would be read as octal; remove them")
    return Address(host, port, tls=scheme == "tls://", udp=scheme == "udp://")


def listen_address(text: str) -> Address:
    return address(text, "udp://")


def upstream_addresses(text: str) -> tuple[Address, ...]:
    addresses = tuple(address(part.strip(), "tls://", "udp://") for part in _BETWEEN_ADDRESSES.split(text))
    if any(each.port == 0 for each in addresses):
        raise ValueError(f"{text!r} needs a port from 1 to 65535")
    if len(addresses) > 1 and any(each.udp for each in addresses):
        raise ValueError("only streams can fail over; give a udp:// upstream alone")
    if len(set(addresses)) < len(addresses):
        raise ValueError(f"{text!r} lists an address twice")
    return addresses


def host_header(text: str) -> str:
    """A host, with or without a port."""
    if match := re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:[0-9]+)?", text):
        return _ascii_host(match[1]) + (match[2] or "")
    raise ValueError(f"{text!r} is not a host name")


def _ascii_host(host: str) -> str:
    try:
        return host.encode("idna").decode().lower()
    except UnicodeError:
        raise ValueError(f"{host!r} is not a host name") from None


def charset(label: str) -> Charset:
    if found := lookup(label):
        return found
    if label.lower() == "auto":
        raise ValueError("auto is not allowed here; name a charset")
    if spelling := suggest_label(label):
        hint = f"; did you mean {spelling}?"
    else:
        hint = suggestion(label, ["auto"]) or "; `utf8-gateway charsets` lists the known ones"
    raise ValueError(f"unknown charset {label!r}{hint}")


def charsets(text: str) -> tuple[Charset, ...]:
    """One charset to name it, several to detect among, or none for `auto`."""
    if text.lower() == "auto":
        return ()
    return tuple(dict.fromkeys(charset(label.strip()) for label in text.split(",")))


def repair(text: str) -> tuple[Charset, Charset] | Literal["auto"]:
    if text.lower() in ("auto", *ON):
        return "auto"
    # Some labels have a colon of their own, as iso_8859-1:1987 does.
    splits = [(text[: match.start()], text[match.end() :]) for match in re.finditer(":", text)]
    if not splits:
        raise ValueError(
            f"{text!r} is not auto or ACTUAL:MISREAD, such as gbk:windows-1252{suggestion(text, ['auto'])}"
        )
    actual, misread = map(charset, next((pair for pair in splits if all(map(lookup, pair))), splits[0]))
    if actual is misread:
        raise ValueError(f"{text!r} names {actual.name} twice")
    if not (actual.ascii_compatible and misread.ascii_compatible):
        raise ValueError(f"{text!r} cannot be repaired: both charsets must agree with ASCII")
    return actual, misread


def one_of(*words: Word) -> Callable[[str], Word]:
    def parse(text: str) -> Word:
        for word in words:
            if word == text.lower():
                return word
        raise ValueError(f"{text!r} is not one of {', '.join(words)}{suggestion(text, words)}")

    return parse


def switch(text: str) -> bool:
    if text.lower() not in ON:
        raise ValueError(f"{text!r} is neither on nor off")
    return True


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ValueError(f"{text!r} is not a number of seconds")


def positive_seconds(text: str) -> float:
    if not (value := seconds(text)):
        raise ValueError(f"{text!r} is not above 0")
    return value


def time_limit(text: str) -> float | None:
    """A limit of 0 is none."""
    return seconds(text) or None


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not int(text):
        raise ValueError(f"{text!r} is not a whole number above 0")
    return int(text)


def networks(text: str) -> tuple[Network, ...]:
    return tuple(map(_network, text.split(",")))


def _network(text: str) -> Network:
    """Other programs log an IPv4 client as ::ffff:192.0.2.1, but here it goes by its IPv4 address."""
    network = ipaddress.ip_network(text.strip(), strict=False)
    if mapped := getattr(network.network_address, "ipv4_mapped", None):
        return ipaddress.IPv4Network((mapped, network.prefixlen - 96))
    return network


class SenderRule(NamedTuple):
    """One entry of `--senders`: a network, and its charsets in the form that `charsets` gives."""

    network: Network
    charsets: tuple[Charset, ...]

    @property
    def where(self) -> str:
        return str(self.network.network_address if self.network.num_addresses == 1 else self.network)


def senders(text: str) -> tuple[SenderRule, ...]:
    """`CIDR=C,CIDR=C`, where C may itself be a comma list. The longest prefix comes first."""
    rules: dict[Network, tuple[Charset, ...]] = {}
    for entry in re.split(r",(?=[^,]*=)", text):
        where, equals, labels = entry.partition("=")
        if not equals:
            raise ValueError(f"{entry!r} is not CIDR=CHARSET, such as 10.1.0.0/16=gbk")
        network = _network(where)
        if network in rules:
            raise ValueError(f"{network} is listed twice")
        rules[network] = charsets(labels.strip())
    longest_first = sorted(rules, key=lambda network: -network.prefixlen)
    return tuple(SenderRule(network, rules[network]) for network in longest_first)


def media_types(text: str) -> tuple[str, ...]:
    types = tuple(part.strip().lower() for part in text.split(","))
    for media_type in types:
        if not re.fullmatch(r"[a-z0-9][\w.+-]*/[a-z0-9][\w.+-]*", media_type, re.ASCII):
            raise ValueError(f"{media_type!r} is not a media type, such as application/x-report")
    return types


def folder(text: str) -> str:
    if text.lower() in (*ON, *OFF):
        raise ValueError(f"{text!r} is not a folder; give a path, such as ./captures")
    return one_line(text)


def one_line(text: str) -> str:
    if not text or re.search("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff]", text):
        raise ValueError(
            f"{text!r} is empty or holds a control character, such as \\t in TOML's double quotes"
        )
    return text
