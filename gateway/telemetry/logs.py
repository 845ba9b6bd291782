"""Log records as text or JSON: one line each, whatever a value holds."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache

LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3}

Fields = Mapping[str, object]
#: Takes a level, a message and the fields that go with it.
Log = Callable[[str, str, Fields], None]

#: A value of these bytes needs no quotes.
_PLAIN = bytes(range(0x21, 0x7F)).translate(None, b'"=\\')


def text_line(time: str, level: str, message: str, fields: Fields) -> str:
    template = _template(tuple(fields))
    pairs = template % tuple(fields.values())
    # Most values need no quotes, and then the pairs have only the template's spaces and equals signs.
    # To look at each value in turn would take twice as long, and every connection has a line.
    if _count_odd(pairs) > 2 * len(fields):
        pairs = template % tuple(
            quoted(v) if type(v) is str and _count_odd(v) else v for v in fields.values()
        )
    return f"{time} {level.upper()} {message}{pairs}\n"


def _count_odd(text: str) -> int:
    return len(text.encode(errors="surrogatepass").translate(None, _PLAIN))


@lru_cache(maxsize=256)
def _template(names: tuple[str, ...]) -> str:
    return "".join(f" {name}=%s" for name in names)


def json_line(time: str, level: str, message: str, fields: Fields) -> str:
    return json.dumps({"time": time, "level": level, "message": message, **fields}) + "\n"


FORMATS = {"text": text_line, "json": json_line}


def gained_a_digit(total: int, more: int = 1) -> bool:
    """Whether a count that has risen by `more` has reached 1, 10, 100 or so on. Only those are logged."""
    return more > 0 and (more == total or len(str(total)) > len(str(total - more)))


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
