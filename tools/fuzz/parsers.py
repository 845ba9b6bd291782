"""The targets that are no relay: the PROXY header, site tables, and options. Each has one way to refuse."""

import tomllib
from contextlib import suppress

from gateway.charsets import lookup, with_table
from gateway.config.describe import as_toml
from gateway.config.settings import PROCESS_OPTIONS, ROUTE_OPTIONS
from gateway.config.sources import ConfigError, Sources, parse_value, resolve
from gateway.net import proxy_header

OPTIONS = ROUTE_OPTIONS | PROCESS_OPTIONS


def _read_header(data: bytes) -> proxy_header.Path | None:
    """None also for a header that is not complete."""

    async def receive(count: int) -> bytes:
        nonlocal data
        if count > len(data):
            raise EOFError
        piece, data = data[:count], data[count:]
        return piece

    try:
        proxy_header.read(receive).send(None)
    except StopIteration as end:
        return end.value
    except EOFError:
        pass
    return None


def header(version: str, _: int, data: bytes) -> None:
    try:
        path = _read_header(data)
    except proxy_header.ProxyHeaderError:
        return
    if path:
        assert _read_header(proxy_header.compose(version, path)) == path


def site_table(label: str, _: int, data: bytes) -> None:
    try:
        charset = with_table(lookup(label), data.decode(errors="replace"))
    except ValueError as error:
        assert str(error).startswith("line ") or "no entr" in str(error), "a refusal does not name its line"
        return
    assert charset.decode(charset.encode("a-z 0|9")) == "a-z 0|9", "a table has changed ASCII"
    charset.decode(bytes(range(256)) + b"\xf0\x40\xf0\x41\xaa\xa1").encode()


def value(name: str, _: int, data: bytes) -> None:
    """Python hands over an argument that is not UTF-8 with lone surrogates in it."""
    with suppress(ConfigError):
        parse_value(OPTIONS[name], f"--{name}", data.decode(errors="surrogateescape"))


def config_file(path: str, _: int, data: bytes) -> None:
    """What `check` prints must be a file that gives the same settings."""
    text = data.decode(errors="replace")
    if "table" in text:  # That option would open whatever file the fuzzer names.
        return
    try:
        printed = as_toml(resolve(Sources({"config": path}, {}, text)))
    except ConfigError:
        return
    printed_again = as_toml(resolve(Sources({"config": path}, {}, printed)))
    assert tomllib.loads(printed_again) == tomllib.loads(printed)
