"""The HTTP targets. h11 reads what the relay emits, since chunks and lengths may differ between splits."""

import re
import zlib
from contextlib import suppress

from gateway.protocols.http.content.media import MediaType
from gateway.protocols.http.content.sniffing import BINARY, TEXT, nature_of
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.protocols.http.messages import OK, Message, post, request, requests_of, response, responses_of
from tests.replay import CLOSE, Dialogue

from .relays import LAST_PAUSE, PAUSE, assert_utf8, play, sizes_for


def _has_failed(dialogue: Dialogue) -> bool:
    return any(stats.error or stats.warnings for stats in dialogue.stats)


def _exchange(options: str, packet_size: int, asked: bytes, answered: bytes) -> tuple[Dialogue, Dialogue]:
    script = [(CLIENT, asked), PAUSE, (UPSTREAM, answered), (UPSTREAM, CLOSE), PAUSE, (CLIENT, CLOSE)]
    whole = play(options, [*script, LAST_PAUSE])
    split = play(options, [*script, LAST_PAUSE], *sizes_for(packet_size, asked + answered))
    assert whole.ending(CLIENT) and split.ending(CLIENT), "the client was left open"
    assert _has_failed(whole) == _has_failed(split), "only one of the two splits failed"
    return whole, split


def _same_complete(whole: list[Message], split: list[Message]) -> list[Message]:
    """How much of a faulty message leaves before its fault is seen may depend on the split."""
    whole = [message for message in whole if message.complete]
    split = [message for message in split if message.complete]
    assert whole == split, f"whole: {whole}, split: {split}"
    return whole


def any_request(options: str, packet_size: int, data: bytes) -> None:
    _same_complete(*map(requests_of, _exchange(options, packet_size, data, OK)))


def _turns_binary_late(response: bytes) -> bool:
    """Then the head may have left before that shows, so the split decides between a cut and a pass."""
    body = re.split(rb"\n\r?\n", response, maxsplit=1)[-1]
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    inflated = b""
    with suppress(zlib.error):  # What comes before a fault counts too.
        for at in range(len(body)):
            inflated += inflater.decompress(body[at : at + 1])
    body = inflated or body
    untyped = MediaType.parse(b"")
    natures = (nature_of(body[:size], untyped, is_final=False) for size in range(len(body)))
    return nature_of(body, untyped, is_final=True) is BINARY and TEXT in natures


def any_response(options: str, packet_size: int, data: bytes) -> None:
    if _turns_binary_late(data):
        return
    whole, split = _exchange(options, packet_size, request(), data)
    if _has_failed(whole):
        # A response that was cut short is a 502 if none of it had left, and otherwise a reset.
        for dialogue in (whole, split):
            responses_of(dialogue)
        return
    for message in _same_complete(responses_of(whole), responses_of(split)):
        was_converted = "-utf8gw-" in message.fields.get("etag", "")
        if was_converted and "content-encoding" not in message.fields:
            assert_utf8(message.body)


def document(variant: str, packet_size: int, data: bytes) -> None:
    """The variant is a media type, and then the route's options."""
    media_type, _, options = variant.partition(" ")
    whole, split = _exchange(options, packet_size, request(), response(media_type.encode(), data))
    [message] = _same_complete(responses_of(whole), responses_of(split))
    # A body that is not text at all passes as it is, and is not labelled UTF-8.
    is_labelled = re.search("(?i)utf-8", message.fields["content-type"])
    if is_labelled or message.body != data:
        assert_utf8(message.body)


def form(variant: str, packet_size: int, data: bytes) -> None:
    media_type, _, options = variant.partition(" ")
    _same_complete(*map(requests_of, _exchange(options, packet_size, post(media_type.encode(), data), OK)))
