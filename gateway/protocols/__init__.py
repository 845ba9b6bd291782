"""The relays: one for each protocol, and the sniffer that picks among them."""

from .relay import CLIENT, OTHER, SIDES, UPSTREAM, Client, Plan, Relay, Side, Signal
from .text import TextRelay

__all__ = ["CLIENT", "OTHER", "RELAYS", "SIDES", "UPSTREAM", "Client", "Plan", "Relay", "Side", "Signal"]

RELAYS: dict[str, type[Relay]] = {"text": TextRelay}
