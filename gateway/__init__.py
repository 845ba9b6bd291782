"""Legacy charsets to UTF-8 and back: a library, and the proxy that is built on the same core.

    >>> import gateway
    >>> gateway.decode(b"\\x87\\x40", "shift_jis")
    '①'

The names in `__all__` are the public library, which `docs/library.md` describes. The subpackages are
internal, and `docs/architecture.md` is their map.
"""

__version__ = "0.3.0"
__all__ = ["Decoder", "Guess", "decode", "detect", "encode", "open", "open_connection", "start_server"]

# Every import of a submodule runs this file, so it imports nothing until a name is used, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .aio import open_connection, start_server
    from .files import open
    from .texts import Decoder, Guess, decode, detect, encode
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        homes = {"open": ".files", "open_connection": ".aio", "start_server": ".aio"}
        module = import_module(homes.get(name, ".texts"), __name__)
        globals()[name] = getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
