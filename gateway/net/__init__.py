"""The one layer that owns sockets, clocks, signals and processes. It knows no protocol."""
