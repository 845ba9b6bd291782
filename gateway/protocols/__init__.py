"""The relays: one for each protocol. `relay.py` has their interface, and `text.py` the one that picks."""

from functools import cache
from importlib import import_module

from .relay import Relay

#: The module and the class for each value of `--protocol`.
RELAYS = {
    "auto": ("text", "AutoRelay"),
    "text": ("text", "TextRelay"),
    "http": ("http.relay", "HttpRelay"),
    "telnet": ("telnet.relay", "TelnetRelay"),
    "syslog": ("syslog", "SyslogRelay"),
    "hl7": ("hl7.relay", "Hl7Relay"),
    "astm": ("astm.relay", "AstmRelay"),
}
#: The same for a route with `--framing`, for a file of HL7 messages, and for what only `auto` finds.
_OTHER_RELAYS = {
    "ftp": ("ftp", "FtpRelay"),
    "framed": ("framing_option", "FramingOptionRelay"),
    "bare hl7": ("hl7.relay", "BareHl7Relay"),
}


@cache
def relay_class(name: str) -> type[Relay]:
    """A protocol is imported only when it is needed, so that a command starts quickly."""
    module, attribute = (RELAYS | _OTHER_RELAYS)[name]
    found: type[Relay] = getattr(import_module(f".{module}", __name__), attribute)
    return found
