"""A TCP proxy that turns legacy charsets into UTF-8. `docs/architecture.md` is the map."""

__version__ = "0.1.0"
