"""Builds HTTP messages, and reads what the relay emits with h11, which shares no code with it."""

from dataclasses import dataclass, field

import h11

from gateway.protocols.http.relay import HttpRelay
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.replay import CLOSE, Dialogue, plan, replay

NOTICE = "图书馆将于下周一开始延长开放时间，请同学们相互转告"
WEATHER = "Завтра в городе ожидается небольшой снег и слабый ветер"
#: Many tests share this route, so it remembers nothing of its site.
SITE = plan(upstream="auto", sender_memory=0)
GBK_TEXT = b"text/plain; charset=gbk"


def request(target=b"/", *fields, method=b"GET", body=b"", version=b"1.1"):
    length = [b"Content-Length: %d" % len(body)] if body else []
    line = b"%s %s HTTP/%s" % (method, target, version)
    return b"\r\n".join([line, b"Host: shop.example", *fields, *length, b"", body])


def post(media, body, *fields, target=b"/"):
    return request(target, b"Content-Type: " + media, *fields, method=b"POST", body=body)


def head(*fields, status=b"200 OK"):
    return b"\r\n".join([b"HTTP/1.1 " + status, *fields, b"", b""])


def response(media, body, *fields, status=b"200 OK"):
    return head(b"Content-Type: " + media, b"Content-Length: %d" % len(body), *fields, status=status) + body


def chunked_head(media, *fields):
    return head(b"Content-Type: " + media, b"Transfer-Encoding: chunked", *fields)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


OK = response(b"image/png", b"ok")
END = b"0\r\n\r\n"


@dataclass
class Message:
    #: A request's target, or a response's status.
    start: bytes | int
    fields: dict
    body: bytes = b""
    trailers: dict = field(default_factory=dict)
    complete: bool = False
    #: It depends on how much of the body was at hand, so it is not compared.
    framing: dict = field(default_factory=dict, compare=False)


def _by_name(headers):
    fields = {}
    for name, value in headers:
        name, value = name.decode(), value.decode("latin-1")
        fields[name] = f"{fields[name]}, {value}" if name in fields else value
    return fields


def _read(connection, messages):
    """One message, with any interim responses before it. Returns whether it was complete."""
    while True:
        event = connection.next_event()
        if isinstance(event, h11.Request | h11.Response | h11.InformationalResponse):
            fields = _by_name(event.headers)
            framing = {k: fields.pop(k) for k in ("content-length", "transfer-encoding") if k in fields}
            assert len(framing) < 2
            start = event.target if isinstance(event, h11.Request) else event.status_code
            messages.append(Message(start, fields, framing=framing))
        elif isinstance(event, h11.Data):
            messages[-1].body += event.data
        elif isinstance(event, h11.EndOfMessage):
            messages[-1].trailers, messages[-1].complete = _by_name(event.headers), True
            return True
        else:
            return False


def requests_of(dialogue):
    """What the upstream got, over all its connections."""
    messages = []
    for data in dialogue.events[UPSTREAM]:
        while isinstance(data, bytes | bytearray) and data:
            connection = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
            connection.receive_data(bytes(data))
            data = connection.trailing_data[0] if _read(connection, messages) else b""
    return messages


def responses_of(dialogue, methods=()):
    data, methods, messages = dialogue.got(CLIENT), iter(methods), []
    while data:
        connection = h11.Connection(h11.CLIENT, max_incomplete_event_size=1 << 20)
        connection.send(h11.Request(method=next(methods, b"GET"), target="/", headers=[("Host", "a")]))
        connection.receive_data(data)
        if CLOSE in dialogue.events[CLIENT] and dialogue.events[CLIENT][-1] is CLOSE:
            connection.receive_data(b"")
        data = connection.trailing_data[0] if _read(connection, messages) else b""
    return messages


def talk(script, route=SITE, sizes=(3, 1, 7), methods=()):
    """Play `script` at several splits. Each must give the same messages and the same endings."""

    def view(dialogue):
        endings = dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)
        return requests_of(dialogue), responses_of(dialogue, methods), endings

    return replay(HttpRelay, route, script, sizes, view)


def once(script, route=SITE):
    """Play `script` in whole packets alone, where it is long or the timing is the point."""
    return Dialogue(HttpRelay, route).play(script)


def in_packets(script, route=SITE):
    """Play `script` in packets of several sizes, where it is too long to play bytewise."""
    return [once([], route).play(script, sizes) for sizes in ((65536,), (997,), (1, 61))]


def exchange(asked, answered=OK, route=SITE, sizes=(3, 1, 7)):
    """The request as the upstream gets it, and the response as the client does."""
    methods = [asked.split()[0]]
    dialogue = talk([(CLIENT, asked), (UPSTREAM, answered)], route, sizes, methods)
    [forwarded], [received] = requests_of(dialogue), responses_of(dialogue, methods)
    assert forwarded.complete
    assert received.complete
    return forwarded, received


def fetch(media, body, *fields, route=SITE, sizes=(3, 1, 7)):
    return exchange(request(), response(media, body, *fields), route, sizes)[1]


def statuses(dialogue):
    return [message.start for message in responses_of(dialogue)]
