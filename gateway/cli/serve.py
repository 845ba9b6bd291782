"""Run the proxy.

examples:
  utf8-gateway serve --listen 9000 --upstream 8080                       detect what either side sends
  utf8-gateway serve --upstream 8080 --client-charset shift_jis          legacy clients, a UTF-8 service
  utf8-gateway serve --upstream bbs.example:23 --upstream-charset big5   UTF-8 clients, a legacy server
  utf8-gateway serve --config gateway.toml
"""

import argparse
import asyncio
import os
from dataclasses import replace

from ..config.settings import OPTIONS, Settings
from ..config.sources import ConfigError, Sources, read_text
from ..server.proxy import Loaded, load
from ..server.service import serve
from ..system import HAS_UNIX_SOCKETS, HAS_WORKERS
from .options import add_flags

_HEADINGS = {
    "name": "addresses",
    "observe": "trying it on live traffic",
    "client-charset": "charsets",
    "language": "detection",
    "protocol": "protocols",
    "max-connections": "limits",
    "tls-cert": "TLS and PROXY",
    "config": "the whole process",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, _HEADINGS, OPTIONS.values())
    parser.epilog = "Each option is also a key in the file, and a variable such as UTF8_GATEWAY_LISTEN."


def run(arguments: argparse.Namespace) -> int:
    # Windows' default loop cannot watch a socket for its caller.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(serve(load_settings(arguments), reload=lambda: load_settings(arguments)))
    return 0


def load_settings(arguments: argparse.Namespace) -> Loaded:
    given = {name: getattr(arguments, option.attribute) for name, option in OPTIONS.items()}
    sources = Sources.gather({name: text for name, text in given.items() if text is not None}, os.environ)
    if sources.path is not None:
        sources = replace(sources, file_text=read_text(sources.path))
    loaded = load(sources)
    _check_platform(loaded.settings)
    return loaded


def _check_platform(settings: Settings) -> None:
    if settings.workers > 1 and not HAS_WORKERS:
        raise ConfigError("--workers above 1 needs Linux or macOS; here, run one gateway for each port")
    addresses = [settings.admin]
    for route in settings.routes:
        addresses += [route.listen, *(route.upstream or ())]
    for address in addresses:
        if address and address.port is None and not HAS_UNIX_SOCKETS:
            raise ConfigError(f"{address}: this platform has no Unix sockets; give a port")
