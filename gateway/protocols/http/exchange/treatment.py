"""Decides what becomes of a response that may be text, and makes its fields say so.

    The body is                                     It is             Its label is
    a binary file, whatever its label               untouched         untouched
    a script or a style sheet that a page loads     untouched         the charset that it is in
    any other text                                  converted         the new charset

A page may hold a hash of its scripts and style sheets (`integrity`), and a script may add such a tag at
any time. So a browser gets their bytes as they are, with a label that lets it read them.

The head goes before the body, so the decision falls on the body's opening.
"""

from enum import Enum, auto

from ....charsets import UTF_8, Charset
from ....stream.hold import MAX_WAIT
from ....stream.stage import Stage
from ...relay import UPSTREAM
from ..content.body import Opening
from ..content.declarations import declarations_of
from ..content.decoding import WINDOW
from ..content.document import Document
from ..content.encoding import encoded
from ..content.hebrew import VISUAL_CHARSET
from ..content.media import CODE, PAGES, Kind, MediaType
from ..content.pins import browsers_know
from ..content.sniffing import (
    BINARY,
    HEADER_SIZE,
    TEXT,
    UNSURE,
    Nature,
    is_markup,
    nature_of,
    seems_plain,
    sniffed_type,
)
from ..content.watching import UnlessBinary
from ..link import Exchange, Link, Steps
from ..wire.heads import MAX_HEAD, Fields
from . import browsers, names, tags
from . import fields as rules
from .origin import Response

#: A body that is known to be no longer than this is waited for, for `--hold`, to give it a length.
SHORT_BODY = MAX_HEAD
#: A stream that opens with plain ASCII waits only this long for packets that were sent with its first.
PLAIN_STREAM_WAIT = 0.02
_EVENTS = Kind.EVENTS
_TABLE = Kind.TABLE


class _Choice(Enum):
    """What a client gets of a text."""

    CONVERTED = auto()
    #: These two are for browsers alone, and so have another entity tag.
    CONVERTED_FOR_A_BROWSER = auto()
    ONLY_LABELLED = auto()


_CONVERTED, _CONVERTED_FOR_A_BROWSER, _ONLY_LABELLED = _Choice


def choose_converter(link: Link, exchange: Exchange, response: Response) -> Steps[Stage | None]:
    """Returns the body's converter, or None if it keeps its bytes. The steps are waits."""
    fields = response.head.fields
    opening = Opening(response.body, response.compressed)
    nature = TEXT
    if response.media.kind is not _EVENTS:
        nature = yield from _sniff(link, response, opening)
    is_empty_and_untyped = not (response.media.is_text or opening.data or opening.is_broken)
    if nature is BINARY or is_empty_and_untyped:
        opening.put_back()
        return None

    code = browsers.code_asked_for(exchange.head, response.media)
    if not response.media.is_text:
        response.media = code or sniffed_type(opening.data)
    media = response.media
    # What a page loads as code is read as code, whatever type the server gives it.
    read_as = media._replace(kind=code.kind) if code else media
    target = link.target_for(UPSTREAM) or UTF_8
    document = Document(read_as, link, UPSTREAM, link.site_of(exchange), target)
    document.speaks_for_site = response.head.status == 200

    choice = _CONVERTED
    is_ordinary_page = read_as.kind in PAGES and b"content-disposition" not in fields.values
    if not is_ordinary_page:
        note_variants(fields, read_as)
        if code or _is_shown_in_visual_order(exchange, media):
            choice = yield from _label_for_a_browser(link, response, opening, document)
        elif target is UTF_8:
            choice = yield from _keep_as_a_file(link, exchange, response, opening, document)
    opening.put_back()
    if nature is UNSURE:
        # More of the body may have been read since.
        nature = nature_of(opening.data, media, opening.is_final)
        if nature is BINARY:
            return None

    if choice is _CONVERTED:
        tags.add_suffix(fields, link.tag_suffix)
    else:
        tags.add_suffix(fields, link.tag_suffix + tags.BROWSERS_COPY)
    if choice is _ONLY_LABELLED:
        return None

    rules.relabel(fields, media.naming(target))
    response.length = None
    converter: Stage = document
    if target is not UTF_8:
        converter = encoded(converter, media.kind, target, link.stats[UPSTREAM])
    if media.kind is not _EVENTS and not is_markup(opening.data):
        converter = UnlessBinary(converter, media, nature, link.stats[UPSTREAM])
    return converter


def note_variants(fields: Fields, media: MediaType) -> None:
    """Tell caches if a browser's copy of such a body may differ from a program's."""
    if media.kind in CODE or _is_plain_visual_hebrew(media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_CODE)
    elif _is_table(fields, media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_DOWNLOADS)


def _sniff(link: Link, response: Response, opening: Opening) -> Steps[Nature]:
    """Wait, for `--hold` at most, until the opening shows whether the body is text."""
    body = response.body
    deadline = link.now + link.options.decoding.hold
    # Many servers write a head and its body apart, so a short body is worth that wait in any case.
    if body.length and body.length <= SHORT_BODY:
        while not body.has_arrived and link.now < deadline:
            yield deadline

    is_typed = response.media.is_text
    while True:
        opening.extend(HEADER_SIZE)
        is_late = link.now >= deadline
        # With no type to go on, the head needs a decision, and a decision needs a byte.
        must_decide = opening.is_final or (is_late and not is_typed and bool(opening.data))
        nature = nature_of(opening.data, response.media, must_decide)
        if nature is not UNSURE:
            return nature
        until = deadline
        if is_typed and body.length is None and seems_plain(opening.data):
            until = min(deadline, body.inbox.heard + PLAIN_STREAM_WAIT)
        if is_typed and link.now >= until:
            body.silent_since = body.inbox.heard
            return UNSURE
        yield None if is_late else until


def _survey(link: Link, opening: Opening, document: Document) -> Steps[Charset | None]:
    """Read further, to learn the charset before the head goes. Returns None for a body of plain ASCII.

    Nobody reads a script or a download before its end, so the wait costs nothing.
    """
    deadline = link.now + MAX_WAIT
    while not opening.extend(WINDOW) and link.now < deadline:
        yield deadline
    is_whole = opening.is_whole and len(opening.data) < WINDOW
    charset = yield from document.find_charset(opening.data[:WINDOW], is_whole)
    if charset or is_whole:
        return charset
    return document.expected_charset(opening.data) or link.options.decoding.charset


def _label_for_a_browser(
    link: Link, response: Response, opening: Opening, document: Document
) -> Steps[_Choice]:
    """Label a body with the charset that it is in, unless a browser could not read it so."""
    charset = yield from _survey(link, opening, document)
    if charset and (link.options.decoding.repair or not browsers_know(charset)):
        _keep_utf8_as_it_is(opening, document, charset)
        return _CONVERTED_FOR_A_BROWSER
    if charset is None and opening.is_whole:
        charset = UTF_8
    label = response.media.naming(charset) if charset else response.media.bare
    response.head.fields.put(b"Content-Type", label)
    return _ONLY_LABELLED


def _keep_as_a_file(
    link: Link, exchange: Exchange, response: Response, opening: Opening, document: Document
) -> Steps[_Choice]:
    """See that a body which is saved or run is still right afterwards."""
    fields = response.head.fields
    media = response.media
    request_fields = exchange.head.fields
    # A browser saves a table that a link leads to, even if the server does not say that it should.
    is_download = names.is_attachment(fields) or (
        media.kind is _TABLE and browsers.is_navigation(request_fields)
    )
    if not is_download and media.kind not in CODE:
        return _CONVERTED
    # A spreadsheet reads a file with no BOM in the legacy charset of its machine.
    needs_bom = is_download and _is_table(fields, media) and browsers.is_from_a_browser(request_fields)
    charset = None
    # A declaration is rewritten only if the text changes too, so it has to wait for the charset.
    has_declarations = bool(declarations_of(media.kind, opening.data))
    may_be_edited = has_declarations and (is_download or opening.data.lstrip().startswith(b"@"))
    if needs_bom or may_be_edited:
        charset = yield from _survey(link, opening, document)
    is_utf8 = _keep_utf8_as_it_is(opening, document, charset)
    is_plain_ascii = charset is None and opening.is_whole
    if needs_bom and not is_utf8 and not is_plain_ascii:
        document.bom = UTF_8.bom
        return _CONVERTED_FOR_A_BROWSER
    return _CONVERTED


def _keep_utf8_as_it_is(opening: Opening, document: Document, charset: Charset | None) -> bool:
    """Returns whether the body is UTF-8 already."""
    if opening.data.startswith(UTF_8.bom):
        document.bom = UTF_8.bom
    elif charset is not UTF_8:
        return False
    document.is_edited = False
    return True


def _is_table(fields: Fields, media: MediaType) -> bool:
    return media.kind is _TABLE or names.file_name(fields).lower().endswith((b".csv", b".tsv"))


def _is_plain_visual_hebrew(media: MediaType) -> bool:
    """Plain text has no place for a style that would keep its order."""
    return (
        media.kind is Kind.PLAIN
        and media.declared is not None
        and media.declared.charset.name == VISUAL_CHARSET
    )


def _is_shown_in_visual_order(exchange: Exchange, media: MediaType) -> bool:
    return _is_plain_visual_hebrew(media) and browsers.is_navigation(exchange.head.fields)
