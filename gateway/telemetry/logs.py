"""Log records as text or JSON: one line each, whatever a value holds."""

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache

LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3}

Fields = Mapping[str, object]
#: Takes a level, a message and the fields that go with it.
Log = Callable[[str, str, Fields], None]

_needs_quotes = re.compile(r"[^!#-<>-\[\]-~]").search  # anything but visible ASCII less " = \


def text_line(time: str, level: str, message: str, fields: Fields) -> str:
    texts = [value for value in fields.values() if type(value) is str]
    if _needs_quotes("".join(texts)):
        fields = {
            name: quoted(value) if type(value) is str and _needs_quotes(value) else value
            for name, value in fields.items()
        }
    return f"{time} {level.upper()} {message}{_template(tuple(fields)) % tuple(fields.values())}\n"


@lru_cache(maxsize=256)
def _template(names: tuple[str, ...]) -> str:
    return "".join(f" {name}=%s" for name in names)


def json_line(time: str, level: str, message: str, fields: Fields) -> str:
    return json.dumps({"time": time, "level": level, "message": message, **fields}) + "\n"


FORMATS = {"text": text_line, "json": json_line}


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
