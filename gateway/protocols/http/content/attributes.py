"""Finds the attributes in the text of an HTML tag, as the HTML standard's "get an attribute" does.

attributes = Attributes(b' href="/a" hidden')
attributes.get(b"href")    # b"/a"
"""

import re

#: The white space of HTML, for use inside a character class.
SPACE = rb"\t\n\f\r\x20"

_ATTRIBUTE = re.compile(
    rb"""
    [%(space)s/]*+
    ( [^%(space)s/>] [^%(space)s/>=]*+ )        # the name, which may even start with "="
    (?: [%(space)s]*+ = [%(space)s]*+
        (?: " ([^"]*+) "                        # a value in either quotes
          | ' ([^']*+) '
          | (?!["']) ([^%(space)s>]*+)          # or in none
        )
      | (?! [%(space)s]*+ = ) ()                # or no value
    )
    """
    % {b"space": SPACE},
    re.VERBOSE,
)
#: A verbose pattern, with no groups, for all that stands between a tag's name and its ">".
ALL_ATTRIBUTES = rb"(?>(?:%s)*) [%s/]*+" % (re.sub(rb"\((?!\?)", b"(?:", _ATTRIBUTE.pattern), SPACE)

Span = tuple[int, int]


class Attributes:
    def __init__(self, text: bytes) -> None:
        """`text` is what stands between a tag's name and its ">"."""
        self.text = text
        #: Where each value lies, by the attribute's name in lower case. Of two alike, the first counts.
        self.spans: dict[bytes, Span] = {}
        at = 0
        while match := _ATTRIBUTE.match(text, at):
            self.spans.setdefault(match[1].lower(), match.span(match.lastindex or 0))
            at = match.end()

    def get(self, name: bytes) -> bytes:
        """The value as it is written, or nothing if there is none."""
        start, end = self.spans.get(name, (0, 0))
        return self.text[start:end]


def splice(text: bytes, span: Span, new: bytes) -> bytes:
    start, end = span
    return text[:start] + new + text[end:]
