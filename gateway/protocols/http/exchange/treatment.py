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
from ....charsets.ascii import ESCAPE, is_valid_utf8
from ....stream.hold import MAX_WAIT
from ....stream.stage import DOCUMENT_WINDOW, Stage
from ...relay import UPSTREAM
from ..content.declarations import declarations_of
from ..content.document import Document
from ..content.hebrew import VISUAL_CHARSET
from ..content.media import CODE, PAGES, Kind, MediaType
from ..content.pins import browsers_know
from ..content.sniffing import BINARY, UNSURE, Nature, seems_plain, sniffed_type
from ..link import Steps
from ..wire.heads import MAX_HEAD, Fields
from . import browsers, names, tags
from . import fields as rules
from .origin import Response

#: A stream that opens with plain ASCII waits only this long for packets that were sent with its first.
PLAIN_STREAM_WAIT = 0.02


def choose_converter(response: Response, target: Charset) -> Steps[Stage | None]:
    """Returns the body's converter, or None if it keeps its bytes. The steps are waits."""
    link = response.link
    fields = response.fields
    asked = response.exchange.head
    nature = response.nature(is_final=True) if response.is_whole else (yield from _sniff(response))
    # The tag in an empty answer to an upload is that of what was stored, and may be sent back in a body.
    is_receipt = response.is_whole and asked.method != b"GET"
    is_empty = not (response.opening or response.fault)
    if nature is BINARY or (is_empty and (is_receipt or not response.media.is_text)):
        return None

    code = browsers.code_asked_for(asked, response.media)
    if not response.media.is_text:
        response.media = code or sniffed_type(response.opening)
    media = response.media
    # What a page loads as code is read as code, whatever type the server gives it.
    read_as = media._replace(kind=code.kind) if code else media
    site = link.site_of(response.exchange)
    document = Document(read_as, link, UPSTREAM, site, target)
    if site and response.head.status == 200:
        document.speaks_for_site = not browsers.is_fetched_by_a_page(asked.fields)

    label = None
    is_for_a_browser = False
    if read_as.kind not in PAGES or b"content-disposition" in fields:
        note_variants(fields, read_as)
        if code or (_is_plain_visual_hebrew(media) and browsers.is_navigation(asked.fields)):
            label = yield from _label_for_a_browser(response, document)
            is_for_a_browser = True
        elif target is UTF_8:
            is_for_a_browser = yield from _keep_as_a_file(response, document)
    if nature is UNSURE:  # More of the body may have been read since.
        nature = response.nature_for_the_head()
        if nature is BINARY:
            return None

    tags.add_suffix(fields, link.tag_suffix + tags.BROWSERS_COPY if is_for_a_browser else link.tag_suffix)
    if label:
        fields.put(b"Content-Type", label)
        return None
    if _may_show_no_charset(response) and not (yield from document.foresee(response.opening, is_whole=False)):
        rules.relabel(fields, media.bare)  # Its site expects answers in the browser's own default.
    else:
        rules.relabel(fields, media.naming(target))
    return document.converter(response, nature)


def _may_show_no_charset(response: Response) -> bool:
    """Whether a browser is to show a page that has no label in its head, and is all ASCII."""
    if response.media.declared or response.media.kind is not Kind.HTML or not response.length:
        return False
    is_ascii = response.is_whole and response.opening.isascii()
    return is_ascii and browsers.is_navigation(response.exchange.head.fields)


def note_variants(fields: Fields, media: MediaType) -> None:
    """Tell caches if a browser's copy of such a body may differ from a program's."""
    if media.kind in CODE or _is_plain_visual_hebrew(media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_CODE)
    elif _is_table(fields, media):
        rules.add_to_vary(fields, browsers.TELLING_FOR_DOWNLOADS)


def _sniff(response: Response) -> Steps[Nature]:
    """Read ahead, for `--hold` at most, until the opening shows whether the body is text."""
    link = response.link
    is_typed = response.media.is_text
    deadline = link.now + link.options.decoding.hold
    # A file, unlike a stream, is of no use before its end. So it gets all of that wait, and its first
    # byte is waited for however long that takes.
    is_file = (response.length or response.is_download) and response.media.kind is not Kind.EVENTS
    while True:
        yield from response.read_ahead(MAX_HEAD, until=link.now)
        is_late = link.now >= deadline
        # A decision needs a byte.
        is_due = is_late and bool(response.opening)
        until = deadline
        if response.has_read(MAX_HEAD) or is_due or not is_file:
            nature = response.nature_for_the_head() if is_due else response.nature(response.is_final)
            if nature is not UNSURE:
                return nature
            if is_typed and seems_plain(response.opening):
                until = min(deadline, response.body.inbox.heard + PLAIN_STREAM_WAIT)
            if is_typed and link.now >= until:
                response.silent_since = response.body.inbox.heard
                return UNSURE
        yield None if is_late else until


def _survey(response: Response, document: Document) -> Steps[Charset | None]:
    """Read further, to learn the charset before the head goes. Returns None if nothing shows one.

    Nobody reads a script or a download before its end, so the wait costs nothing.
    """
    yield from response.read_ahead(DOCUMENT_WINDOW, until=response.link.now + MAX_WAIT)
    return (yield from document.foresee(response.opening[:DOCUMENT_WINDOW], response.is_whole))


def _label_for_a_browser(response: Response, document: Document) -> Steps[bytes | None]:
    """Returns a label with the body's charset, if that is known, or None if a browser could not read it."""
    charset = yield from _survey(response, document)
    if charset and (response.link.options.decoding.repair or not browsers_know(charset)):
        document.keep_if_utf8(response.opening, charset)
        return None
    if charset is None and response.is_whole and response.opening.isascii():
        charset = UTF_8
    is_guess = charset and charset is not UTF_8 and charset.ascii_compatible and not response.media.declared
    if is_guess and browsers.names_a_script(response.exchange.head) and is_valid_utf8(response.opening, True):
        charset = None  # It may be a library with one é, whose tag says UTF-8. A label would outrank that.
    return response.media.naming(charset) if charset else response.media.bare


def _keep_as_a_file(response: Response, document: Document) -> Steps[bool]:
    """See that a body which is saved or run is still right afterwards. Returns whether it gains a BOM."""
    media = response.media
    asked = response.exchange.head.fields
    # A browser saves a table that a link leads to, even if the server does not say that it should.
    is_download = response.is_download or (media.kind is Kind.TABLE and browsers.is_navigation(asked))
    if not is_download and media.kind not in CODE:
        return False
    # A spreadsheet reads a file with no BOM in the legacy charset of its machine.
    needs_bom = is_download and _is_table(response.fields, media) and browsers.is_from_a_browser(asked)
    charset = None
    # A declaration is rewritten only if the text changes too, so it has to wait for the charset.
    may_be_edited = is_download or response.opening.lstrip().startswith(b"@")
    if needs_bom or (may_be_edited and declarations_of(media.kind, response.opening)):
        charset = yield from _survey(response, document)
    if response.is_whole and seems_plain(response.opening) and ESCAPE not in response.opening:
        charset = UTF_8
    is_utf8 = document.keep_if_utf8(response.opening, charset)
    shows_no_charset = charset is None and response.is_whole
    if not needs_bom or is_utf8 or shows_no_charset:
        return False
    document.bom = UTF_8.bom
    return True


def _is_table(fields: Fields, media: MediaType) -> bool:
    return media.kind is Kind.TABLE or names.file_name(fields).lower().endswith((b".csv", b".tsv"))


def _is_plain_visual_hebrew(media: MediaType) -> bool:
    """Plain text has no place for a style that would keep its order."""
    label = media.declared
    return media.kind is Kind.PLAIN and label is not None and label.charset.name == VISUAL_CHARSET
