"""Decides what becomes of a response that may be text, and makes its fields say so.

    The body is                                     It is             Its label is
    a binary file, whatever its label               untouched         untouched
    a script or a style sheet that a page loads     untouched         the charset that it is in
    any other text                                  converted         the new charset

A page may hold a hash of its scripts and style sheets (`integrity`), and a script may add such a tag at
any time. So a browser gets their bytes as they are, with a label that lets it read them.

The head goes before the body, so the decision falls on the body's opening.
"""

from ....charsets import UTF_8, Charset
from ....stream.hold import MAX_WAIT
from ....stream.stage import Stage
from ...relay import UPSTREAM
from ..content.body import Content
from ..content.declarations import declarations_of
from ..content.decoding import WINDOW
from ..content.document import Document
from ..content.hebrew import VISUAL_CHARSET
from ..content.media import CODE, PAGES, Kind, MediaType
from ..content.pins import browsers_know
from ..content.sniffing import BINARY, TEXT, UNSURE, Nature, nature_of, seems_plain, sniffed_type
from ..link import Exchange, Link, Steps
from ..wire.heads import Fields
from . import browsers, names, tags
from . import fields as rules
from .origin import Response

#: A stream that opens with plain ASCII waits only this long for packets that were sent with its first.
PLAIN_STREAM_WAIT = 0.02
_EVENTS = Kind.EVENTS
_TABLE = Kind.TABLE


def choose_converter(link: Link, exchange: Exchange, response: Response) -> Steps[Stage | None]:
    """Returns the body's converter, or None if it keeps its bytes. The steps are waits."""
    fields = response.head.fields
    content = response.content
    nature = TEXT if response.media.kind is _EVENTS else (yield from _sniff(link, response))
    is_empty_and_untyped = not (response.media.is_text or content.opening or content.fault)
    if nature is BINARY or is_empty_and_untyped:
        return None

    code = browsers.code_asked_for(exchange.head, response.media)
    media = response.media if response.media.is_text else code or sniffed_type(content.opening)
    # What a page loads as code is read as code, whatever type the server gives it.
    read_as = media._replace(kind=code.kind) if code else media
    target = link.target_for(UPSTREAM) or UTF_8
    document = Document(read_as, link, UPSTREAM, link.site_of(exchange), target)
    document.speaks_for_site = response.head.status == 200

    suffix = link.tag_suffix
    label = None
    if read_as.kind not in PAGES or b"content-disposition" in fields.values:
        note_variants(fields, read_as)
        if code or _is_shown_in_visual_order(exchange, media):
            label = yield from _label_for_a_browser(link, content, document, media)
            suffix += tags.BROWSERS_COPY
        elif target is UTF_8 and (yield from _keep_as_a_file(link, exchange, response, document, media)):
            suffix += tags.BROWSERS_COPY
    if nature is UNSURE:
        # More of the body may have been read since.
        nature = nature_of(content.opening, media, content.is_final, response.is_download)
        if nature is BINARY:
            return None

    tags.add_suffix(fields, suffix)
    if label:
        fields.put(b"Content-Type", label)
        return None
    rules.relabel(fields, media.naming(target))
    response.length = None
    return document.converter(content, nature, response.is_download)


def note_variants(fields: Fields, media: MediaType) -> None:
    """Tell caches if a browser's copy of such a body may differ from a program's."""
    if media.kind in CODE or _is_plain_visual_hebrew(media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_CODE)
    elif _is_table(fields, media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_DOWNLOADS)


def _sniff(link: Link, response: Response) -> Steps[Nature]:
    """Read ahead, for `--hold` at most, until the opening shows whether the body is text."""
    content = response.content
    media = response.media
    deadline = link.now + link.options.decoding.hold
    # A file, unlike a stream, is of no use before its end. So it gets all of that wait, and its first
    # byte is waited for however long that takes.
    is_file = content.body.length or response.is_download
    while True:
        has_enough = yield from content.read_ahead()
        is_late = link.now >= deadline
        if is_file and not has_enough and not (is_late and content.opening):
            yield None if is_late else deadline
            continue
        # With no type to go on, the head needs a decision, and a decision needs a byte.
        must_decide = content.is_final or (is_late and not media.is_text and bool(content.opening))
        nature = nature_of(content.opening, media, must_decide, response.is_download)
        if nature is not UNSURE:
            return nature
        until = deadline
        if media.is_text and seems_plain(content.opening):
            until = min(deadline, content.body.inbox.heard + PLAIN_STREAM_WAIT)
        if media.is_text and link.now >= until:
            content.silent_since = content.body.inbox.heard
            return UNSURE
        yield None if is_late else until


def _survey(link: Link, content: Content, document: Document) -> Steps[Charset | None]:
    """Read further, to learn the charset before the head goes. Returns None for a body of plain ASCII.

    Nobody reads a script or a download before its end, so the wait costs nothing.
    """
    deadline = link.now + MAX_WAIT
    while not (yield from content.read_ahead(WINDOW)) and link.now < deadline:
        yield deadline
    charset = yield from document.find_charset(content.opening[:WINDOW], content.is_whole)
    if charset or content.is_whole:
        return charset
    return document.expected_charset(content.opening) or link.options.decoding.charset


def _label_for_a_browser(
    link: Link, content: Content, document: Document, media: MediaType
) -> Steps[bytes | None]:
    """Returns a label with the charset that the body is in, or None if a browser could not read it so."""
    charset = yield from _survey(link, content, document)
    if charset and (link.options.decoding.repair or not browsers_know(charset)):
        _keep_utf8_as_it_is(content, document, charset)
        return None
    if charset is None and content.is_whole:
        charset = UTF_8
    return media.naming(charset) if charset else media.bare


def _keep_as_a_file(
    link: Link, exchange: Exchange, response: Response, document: Document, media: MediaType
) -> Steps[bool]:
    """See that a body which is saved or run is still right afterwards. Returns whether it gains a BOM."""
    content = response.content
    asked = exchange.head.fields
    # A browser saves a table that a link leads to, even if the server does not say that it should.
    is_download = response.is_download or (media.kind is _TABLE and browsers.is_navigation(asked))
    if not is_download and media.kind not in CODE:
        return False
    # A spreadsheet reads a file with no BOM in the legacy charset of its machine.
    needs_bom = is_download and _is_table(response.head.fields, media) and browsers.is_from_a_browser(asked)
    charset = None
    # A declaration is rewritten only if the text changes too, so it has to wait for the charset.
    has_declarations = bool(declarations_of(media.kind, content.opening))
    may_be_edited = has_declarations and (is_download or content.opening.lstrip().startswith(b"@"))
    if needs_bom or may_be_edited:
        charset = yield from _survey(link, content, document)
    is_utf8 = _keep_utf8_as_it_is(content, document, charset)
    is_plain_ascii = charset is None and content.is_whole
    if not needs_bom or is_utf8 or is_plain_ascii:
        return False
    document.bom = UTF_8.bom
    return True


def _keep_utf8_as_it_is(content: Content, document: Document, charset: Charset | None) -> bool:
    """Returns whether the body is UTF-8 already."""
    if content.opening.startswith(UTF_8.bom):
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
