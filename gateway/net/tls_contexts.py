"""Makes a route's TLS contexts from its options and its certificates.

    contexts = load_contexts(route, files={})
    contexts.listener    # None, unless the route has --tls-cert

`tls.py` speaks TLS with them.
"""

import os
import ssl
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..config.settings import ROUTE_OPTIONS, Route
from ..config.sources import ConfigError
from ..telemetry.errors import cause_of
from .tls import tls_cause

#: Given no password at all, OpenSSL would prompt for that of an encrypted key.
_NO_PASSWORD = ""
_VERSIONS = {
    "1.0": ssl.TLSVersion.TLSv1,
    "1.1": ssl.TLSVersion.TLSv1_1,
    "1.2": ssl.TLSVersion.TLSv1_2,
    "1.3": ssl.TLSVersion.TLSv1_3,
}
#: OpenSSL 3 allows SHA-1, and so TLS before 1.2, only at level 0. Ciphers that protect nothing stay out.
_OLD_CIPHERS = "DEFAULT:!aNULL:!eNULL:@SECLEVEL=0"
#: Admits a server from before RFC 5746. Renegotiation itself stays off. Python names it only from 3.12 on.
_LEGACY_SERVER_CONNECT = 0x4

#: Takes an option that is set, and returns the path from which OpenSSL is to load its file.
_Copy = Callable[[str], str]


class Contexts(NamedTuple):
    listener: ssl.SSLContext | None
    upstream: ssl.SSLContext | None


def load_contexts(route: Route, files: dict[str, str]) -> Contexts:
    """Reads into `files` the route's certificates that it lacks, and names the option whose file is wrong."""

    def copy(option: str) -> str:
        path: str = getattr(route, ROUTE_OPTIONS[option].attribute)
        if path not in files:
            with _blaming(route, f"{option} {path}"):
                files[path] = Path(path).read_text("latin-1")
        return _in_memory(files[path], stack) or path

    with ExitStack() as stack:
        contexts = Contexts(_listener_context(route, copy), _upstream_context(route, copy))
    for context in filter(None, contexts):
        context.options |= ssl.OP_NO_RENEGOTIATION
    return contexts


def _listener_context(route: Route, copy: _Copy) -> ssl.SSLContext | None:
    if not route.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A client that only writes leaves tickets unread, so its close is a reset that loses data.
    context.num_tickets = 0
    with _blaming(route, f"tls-cert {route.tls_cert} with tls-key {route.tls_key or 'unset'}"):
        context.load_cert_chain(copy("tls-cert"), route.tls_key and copy("tls-key"), _NO_PASSWORD)
    if route.tls_client_ca:
        with _blaming(route, f"tls-client-ca {route.tls_client_ca}"):
            context.load_verify_locations(copy("tls-client-ca"))
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _upstream_context(route: Route, copy: _Copy) -> ssl.SSLContext | None:
    if not route.dials_tls:
        return None
    with _blaming(route, f"upstream-ca {route.upstream_ca}"):
        context = _verifying_context(route, route.upstream_ca and copy("upstream-ca"))
    if route.upstream_cert:
        key = route.upstream_key
        with _blaming(route, f"upstream-cert {route.upstream_cert} with upstream-key {key or 'unset'}"):
            context.load_cert_chain(copy("upstream-cert"), key and copy("upstream-key"), _NO_PASSWORD)
    return context


def _verifying_context(route: Route, authorities: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authorities)
    if authorities:
        # Python 3.13 turns on strict checks, which a CA from a plain `openssl req -x509` fails, and lets
        # an intermediate certificate be an anchor. These two lines make every version behave alike.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    oldest = _VERSIONS[route.upstream_tls_min or "1.2"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The operator has asked for the old version.
        context.minimum_version = oldest
    if oldest < ssl.TLSVersion.TLSv1_2:
        context.set_ciphers(_OLD_CIPHERS)
        context.options |= _LEGACY_SERVER_CONNECT
    return context


@contextmanager
def _blaming(route: Route, options: str) -> Iterator[None]:
    """Turn a failure to load a file into a ConfigError that names these options."""
    try:
        yield
    except ssl.SSLError as error:
        cause = tls_cause(error) if error.reason else "not a PEM certificate and its unencrypted key"
        raise ConfigError(f"route {route.name!r}: {options}: {cause}") from None
    except OSError as error:
        raise ConfigError(f"route {route.name!r}: {options}: {cause_of(error)}") from None


def _in_memory(text: str, stack: ExitStack) -> str | None:
    """A path for `text`, where the system has files in memory. OpenSSL loads a key only from a path."""
    if not (hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")):
        return None
    file = stack.enter_context(open(os.memfd_create("pem"), "w", encoding="latin-1"))  # noqa: SIM115
    file.write(text)
    file.flush()
    return f"/proc/self/fd/{file.fileno()}"
