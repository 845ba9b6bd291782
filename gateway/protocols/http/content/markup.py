"""Finds the tags of an HTML page that need an edit, and leaves alone what only looks like one.

    page = Page(is_xml=False, charset=UTF_8)
    page.rewrite(b"<meta charset=gbk><!-- <form> --><form>", final=True, pin=GBK, may_pin=True)
    # b'<meta charset=utf-8><!-- <form> --><form accept-charset="GBK">'

The page is in UTF-8 by now, and comes in pieces. The parse is always in one of three places: in text, in
a tag, or in raw text, which is a comment or the content of an element such as a script. Only the
attributes of a tag that may need an edit are held back.

Parsing every tag would cost more than decoding the page. So in text the parse leaps to the next *cue*,
which a search finds: a tag that matters, or an attribute's value that is out of the ordinary. No value
before the cue has a ">" in it, so the last ">" before the cue is a safe place to land.
"""

import re
import sys
from functools import lru_cache

from ....charsets import Charset
from ....detection.prior import Label
from .attributes import SPACE
from .declarations import PRESCAN, relabelled_meta
from .pins import PINNED_ELEMENTS, pinned, pinned_style_url

#: A tag with more than this after its name is passed on as it is.
MAX_TAG = 32 << 10
#: Some parsers look this far for a declaration, even into the body.
_LOOKOUT = 4 << 10
#: So much of an unfinished name or closer is enough to know it when its end comes.
_LONGEST_NAME = 16
_MOVES_IN_A_STEP = 50
_TAGS_IN_A_MOVE = 16
#: The pages of a site repeat their tags, so the edits of those up to this size are remembered.
_SHORT_TAG = 256

_NAME_END = rb"(?=[%s/>])" % SPACE
#: What a script's text can move the parse to is named by a group. After "<!--", a script may write another
#: in full, and the end tag of that one ends nothing (the HTML standard's "script data double escaped state").
_IN_A_SCRIPT = {
    state: re.compile(pattern % {b"end": _NAME_END}, re.IGNORECASE | re.VERBOSE)
    for state, pattern in {
        "script": rb"< (?: /script %(end)s | ! (?=--) (?P<escaped>) )",
        "escaped": rb"</script %(end)s | <script %(end)s (?P<nested>) | --> (?P<script>)",
        "nested": rb"</script %(end)s (?P<escaped>) | --> (?P<script>)",
    }.items()
}
#: The elements whose content is not markup, and what ends each.
_END_TAGS = {b"script": _IN_A_SCRIPT["script"]} | {
    name: re.compile(b"</" + name + _NAME_END, re.IGNORECASE)
    for name in (b"style", b"textarea", b"title", b"xmp")
}
#: Icons in a page leave these empty, as `<title/>`. Outside SVG that would hide the page, so it is not met.
_ALSO_IN_SVG = (b"style", b"title")
_COMMENT_END = re.compile(rb"--!?>")
#: The prescan does not know these elements, so it would take a meta tag in one for the declaration.
_PRESCANNED = (*_IN_A_SCRIPT.values(), _END_TAGS[b"style"])
_META_TAG = re.compile(b"<meta" + _NAME_END, re.IGNORECASE)
#: A URL in a style element is held and edited as a tag is, under this name.
_STYLE_URL = b"url("
_URL_OR_STYLE_END = re.compile(
    rb"""
    [(<]                                    # To start with a class makes the search several times quicker.
    (?: (?P<url> (?<= (?i:url) \( ) ) | (?<=<) (?i:/style) %s )
    """
    % _NAME_END,
    re.VERBOSE,
)
_STYLE_URL_TEXT = re.compile(rb"[^)<]*+")

_TAG_CUE = re.compile(
    rb"""
    < [!BbFfLlMmSsTtXx]                     # This test is quicker than trying each name.
    (?<= (?= (?i:                           # Step back over that letter.
        !-- | meta | body | form | link | script | style | textarea | xmp
      | title (?! > [^<]*+ </title> )       # A title with no "<" in it may as well be text.
    )) . )
    """,
    re.VERBOSE,
)
#: A value with no angle bracket, whose query, if it has one, is ASCII with no character reference but &amp;.
_ORDINARY_VALUE = rb"""
    [^%(end)s<>?]*+
    (?> (?: \? [^%(end)s<>&\x80-\xff]*+ (?> (?: & (?: amp; | (?= \w*+ = ) ) [^%(end)s<>&\x80-\xff]*+ )* ) )? )
"""
# This stops at the "=" of the first value that is not ordinary, or is unfinished.
_UP_TO_A_VALUE_CUE = re.compile(
    rb"""
    [^=]*+
    (?> (?: =" [\x00-!\#-;=@-\xff]*+ " [^=]*+   # Most values have none of `"<>?`. Ranges test that quickest.
          | = \s*+ (?: " %s " | ' %s ' | (?!["']) %s (?=[\s>]) ) [^=]*+
    )* )
    """
    % tuple(_ORDINARY_VALUE % {b"end": end} for end in (b'"', b"'", rb"\s")),
    re.VERBOSE,
)
# This stops at the ">" that ends a tag, at a value that is unfinished, or at the end of the text.
_ATTRIBUTES_SOURCE = rb"""
    (?> (?: [^>=]++
          | = \s*+                          # A quote starts a value only after "=".
            (?: "[^"]*+" | '[^']*+' | (?!["']) [^\s>]*+ (?=[\s>]) )
    )* )
"""
_ATTRIBUTES = re.compile(_ATTRIBUTES_SOURCE, re.VERBOSE)
_OPENER = re.compile(
    rb"""
    < (?: (?P<comment> ! (?=--) )
        | (?P<name> [A-Za-z] [^%(space)s/>]*+ ) (?! \Z ) (?: (?P<attributes> %(attributes)s ) (?=>) )?
        | (?: [A-Za-z] [^%(space)s/>]*+ | !-? | ) \Z       # It is unfinished.
    )
    """
    % {b"space": SPACE, b"attributes": _ATTRIBUTES_SOURCE},
    re.VERBOSE,
)
#: After these the parse is somewhere else, or has something to remember.
_TAGS_WITH_A_STATE = frozenset((*_END_TAGS, b"meta", b"body"))


class Page:
    def __init__(self, is_xml: bool, charset: Charset) -> None:
        """`charset` is the one that the page leaves in."""
        self._is_xml = is_xml
        self._charset = charset
        #: What a page that is dense with edits left over from a bounded step. It is the next data.
        self.unread = b""
        #: Its first byte that is not white space. Old servers label JSON as HTML too.
        self._first = b""
        #: The name of the tag that the parse is in, and that tag's attributes so far, if they are held.
        self._tag: bytes | None = None
        self._held: bytearray | None = None
        #: What ends the raw text that the parse is in.
        self._closer: re.Pattern[bytes] | None = None
        #: A few bytes that stand for what has left. They are parsed again before the next data.
        self._replay = b""
        #: What its first meta tag with a known charset named, however late that came.
        self.declared: Label | None = None
        #: The offset in the page past which a declaration is left alone. It is known once the body starts.
        self._declarations_end = sys.maxsize
        #: The offset in the page of the piece that is being parsed.
        self._offset = 0

    def rewrite(self, data: bytes, final: bool, pin: Charset | None, may_pin: bool) -> bytes:
        """`pin` is the charset to pin, if it is known. `may_pin` is false once there can be none."""
        self._pin = pin
        self._may_pin = may_pin
        self._first = self._first or data.lstrip()[:1]
        self.is_markup = self._first == b"<"
        text = self._text = self._replay + data
        self._offset -= len(self._replay)
        #: How far the piece has been parsed, how much of it is in `_output`, and its next cue of a tag.
        self._at = 0
        self._copied = len(self._replay)
        self._tag_cue = -1
        self._output: list[bytes] = []
        self._replay = self.unread = b""

        for _ in range(_MOVES_IN_A_STEP):
            if self._tag is not None:
                goes_on = self._read_tag(self._tag)
            elif not may_pin and self._offset + self._at >= self._declarations_end:
                goes_on = False
            elif self._closer:
                goes_on = self._read_raw_text(self._closer)
            else:
                goes_on = self._read_text(final)
            if not goes_on:
                break
        else:
            text, self.unread = text[: self._at], text[self._at :]

        if final and self._held:
            self._output.append(bytes(self._held))
            self._held = None
        output = b"".join((*self._output, text[self._copied :]))
        self._offset += len(text)
        del self._text, self._output
        return output

    # Each of these three moves the parse on, and returns whether there is more to do in this piece.

    def _read_text(self, final: bool) -> bool:
        """It goes from cue to cue, and edits each whole tag there that leads back into text."""
        text = self._text
        at = self._at
        pin = self._pin
        # The last piece needs no parse beyond its last cue that could lead to an edit.
        last_query = (text.rfind(b"?") if pin else -1) if final else len(text)
        for _ in range(_TAGS_IN_A_MOVE):
            if self._tag_cue < at:
                tag = _TAG_CUE.search(text, at)
                self._tag_cue = tag.start() if tag else len(text)
            cue = self._tag_cue
            if last_query < at and cue == len(text):
                return False
            # `find` is ten times as quick as the regex, and many pages have long stretches with no value.
            first_value = text.find(b"=", at, cue)
            if first_value >= 0:
                ordinary = _UP_TO_A_VALUE_CUE.match(text, first_value, cue)
                cue = ordinary.end() if ordinary else first_value

            landing = text.rfind(b">", at, cue)
            opener = _OPENER.search(text, landing if landing > at else at)
            if opener is None:
                return False
            _, name, attributes = opener.groups()
            if attributes is None or (name := name.lower()) in _TAGS_WITH_A_STATE:
                return self._enter(opener)
            start, at = opener.span("attributes")
            self._at = at
            if pin and name in PINNED_ELEMENTS and at - start <= MAX_TAG:
                edit = _pinned_before if at - start <= _SHORT_TAG else pinned
                self._output += (text[self._copied : start], edit(attributes, name, pin, self.is_markup))
                self._copied = at
        return True

    def _enter(self, opener: re.Match[bytes]) -> bool:
        self._at = opener.end("name") if opener["name"] else opener.end()
        if opener["name"]:
            self._enter_tag(opener["name"].lower())
        elif opener["comment"]:
            self._closer = _COMMENT_END
        else:
            self._replay = opener[0][:_LONGEST_NAME]
        return not self._replay

    def _read_tag(self, name: bytes) -> bool:
        text = self._text
        start = max(self._at, self._copied)
        is_url = name is _STYLE_URL
        inside = (_STYLE_URL_TEXT if is_url else _ATTRIBUTES).match(text, self._at)
        end = inside.end() if inside else self._at
        has_ended = end < len(text) if is_url else text.startswith(b">", end)
        self._at = end
        if self._held is not None:
            self._output.append(text[self._copied : start])
            self._copied = end if has_ended else len(text)
            self._held += text[start : self._copied]
            if has_ended or len(self._held) > MAX_TAG:
                self._output.append(self._edited(name, bytes(self._held)))
                self._held = None
        if not has_ended:
            # What has left must still show an unfinished value's quote, or a slash that may close the tag.
            if end < len(text):
                self._replay = b"=" + text[end + 1 :].lstrip()[:1]
            elif text.endswith(b"/") and not is_url:
                self._replay = b"/"
            return False

        self._tag = None
        closes_itself = (self._is_xml or name in _ALSO_IN_SVG) and text.endswith(b"/", 0, end)
        if name in _END_TAGS and not closes_itself and not self._closer:
            self._closer = _END_TAGS[name]
        return True

    def _read_raw_text(self, closer: re.Pattern[bytes]) -> bool:
        text = self._text
        has_urls = self._may_pin and closer is _END_TAGS[b"style"]
        end = (_URL_OR_STYLE_END if has_urls else closer).search(text, self._at)
        if not self.declared and closer in _PRESCANNED:
            limit = min(end.start() if end else len(text), PRESCAN - self._offset)
            if meta := _META_TAG.search(text, self._at, max(limit, 0)):
                self._at = meta.end()
                self._enter_tag(b"meta")
                return True
        if end is None:
            self._replay = text[max(self._at, len(text) - _LONGEST_NAME) :]
            return False
        self._at = end.end()
        if end.lastgroup == "url":
            self._tag = _STYLE_URL
            self._held = bytearray()
        else:
            self._closer = _IN_A_SCRIPT.get(end.lastgroup or "")
        return True

    def _enter_tag(self, name: bytes) -> None:
        self._tag = name
        if name == b"body":
            lookout = 0 if self.declared else _LOOKOUT
            self._declarations_end = min(self._declarations_end, lookout)
        if name == b"meta" or (self._may_pin and name in PINNED_ELEMENTS):
            self._held = bytearray()

    def _edited(self, name: bytes, attributes: bytes) -> bytes:
        """The attributes of the tag that the parse is at the end of."""
        if len(attributes) > MAX_TAG:
            return attributes
        is_short = len(attributes) <= _SHORT_TAG
        tag_offset = self._offset + self._at - len(attributes)
        if name == b"meta" and tag_offset <= self._declarations_end:
            relabel = _relabelled_before if is_short else relabelled_meta
            relabelled, label = relabel(attributes, self._charset)
            self.declared = self.declared or label
            # In raw text or in code, an unknown label has escaped quotes, or is built from strings.
            if label or (self.is_markup and not self._closer):
                attributes = relabelled
        if self._pin and name is _STYLE_URL:
            return pinned_style_url(attributes, self._pin)
        if self._pin is None or self._closer:
            return attributes
        # A quotation mark would end a string in JSON.
        return (_pinned_before if is_short else pinned)(attributes, name, self._pin, self.is_markup)


_pinned_before = lru_cache(maxsize=1024)(pinned)
_relabelled_before = lru_cache(maxsize=256)(relabelled_meta)
