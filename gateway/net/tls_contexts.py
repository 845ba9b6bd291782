"""Makes a route's TLS contexts from its options and its certificates.

    contexts = load_contexts(route, files={})
    contexts.listener    # None, unless the route has --tls-cert

`tls.py` speaks TLS with them.
"""

import os
import ssl
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..config.settings import ROUTE_OPTIONS, Route
from ..config.sources import ConfigError
from ..telemetry.errors import cause_of
from .tls import tls_cause

#: Given no password at all, OpenSSL would prompt for that of an encrypted key.
_NO_PASSWORD = ""
_VERSIONS = {"1.0": "TLSv1", "1.1": "TLSv1_1", "1.2": "TLSv1_2", "1.3": "TLSv1_3"}
#: OpenSSL 3 allows SHA-1, and so TLS before 1.2, only at level 0. Ciphers that protect nothing stay out.
_OLD_CIPHERS = "DEFAULT:!aNULL:!eNULL:@SECLEVEL=0"
#: Admits a server from before RFC 5746. Renegotiation itself stays off. Python names it only from 3.12 on.
_LEGACY_SERVER_CONNECT = 0x4


class Contexts(NamedTuple):
    listener: ssl.SSLContext | None
    upstream: ssl.SSLContext | None


def load_contexts(route: Route, files: dict[str, str]) -> Contexts:
    """Reads into `files` the route's certificates that it lacks, and names the option whose file is wrong."""

    contexts = Contexts(_listener_context(route, files), _upstream_context(route, files))
    for context in filter(None, contexts):
        context.options |= ssl.OP_NO_RENEGOTIATION
    return contexts


def _listener_context(route: Route, files: dict[str, str]) -> ssl.SSLContext | None:
    if not route.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A client that only writes leaves tickets unread, so its close is a reset that loses data.
    context.num_tickets = 0
    with _paths(route, files, "tls-cert", "tls-key") as (certificate, key):
        context.load_cert_chain(certificate, key or None, _NO_PASSWORD)
    if route.tls_client_ca:
        with _paths(route, files, "tls-client-ca") as (authorities,):
            context.load_verify_locations(authorities)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _upstream_context(route: Route, files: dict[str, str]) -> ssl.SSLContext | None:
    if not route.dials_tls:
        return None
    with _paths(route, files, "upstream-ca") as (authorities,):
        context = ssl.create_default_context(cafile=authorities or None)
    if authorities:
        # Python 3.13 turns on strict checks, which a CA from a plain `openssl req -x509` fails, and lets
        # an intermediate certificate be an anchor. These two lines make every version behave alike.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # The operator has asked for any old version.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        context.minimum_version = ssl.TLSVersion[_VERSIONS[route.upstream_tls_min or "1.2"]]
    if context.minimum_version < ssl.TLSVersion.TLSv1_2:
        context.set_ciphers(_OLD_CIPHERS)
        context.options |= _LEGACY_SERVER_CONNECT
    if route.upstream_cert:
        with _paths(route, files, "upstream-cert", "upstream-key") as (certificate, key):
            context.load_cert_chain(certificate, key or None, _NO_PASSWORD)
    return context


@contextmanager
def _paths(route: Route, files: dict[str, str], *options: str) -> Iterator[list[str]]:
    """From where OpenSSL is to load the file of each option. It is empty for one that is unset.

    A failure to read or to load them becomes a ConfigError that names the options.
    """
    paths = {option: getattr(route, ROUTE_OPTIONS[option].attribute) or "" for option in options}
    try:
        for option, path in paths.items():
            blamed = f"{option} {path}"
            if path and path not in files:
                files[path] = Path(path).read_text("latin-1")
        blamed = " with ".join(f"{option} {path or 'unset'}" for option, path in paths.items())
        with ExitStack() as stack:
            yield [path and (_in_memory(files[path], stack) or path) for path in paths.values()]
    except ssl.SSLError as error:
        cause = tls_cause(error) if error.reason else "not a PEM certificate and its unencrypted key"
        raise ConfigError(f"route {route.name!r}: {blamed}: {cause}") from None
    except OSError as error:
        raise ConfigError(f"route {route.name!r}: {blamed}: {cause_of(error)}") from None


def _in_memory(text: str, stack: ExitStack) -> str | None:
    """A path for `text`, where the system has files in memory. OpenSSL loads a key only from a path."""
    if not (hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")):
        return None
    file = stack.enter_context(open(os.memfd_create("pem"), "w", encoding="latin-1"))  # noqa: SIM115
    file.write(text)
    file.flush()
    return f"/proc/self/fd/{file.fileno()}"
