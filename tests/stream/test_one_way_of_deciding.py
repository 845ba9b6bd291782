"""The same bytes give the same text, whichever way they come."""

import io
import sys

from hypothesis import given
from hypothesis import strategies as st

from gateway.cli.main import main
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.syslog import SyslogRelay
from gateway.protocols.text import TextRelay
from tests.detection.texts import CASES
from tests.protocols.http.messages import fetch
from tests.replay import CLOSE, packet_sizes, plan, replay

_BUILT_ON_ASCII = [case for case in CASES if case[1].ascii_compatible]


@st.composite
def mixed_lines(draw):
    """One sender's lines, some in its legacy charset and some in UTF-8 or ASCII: their bytes and
    their text."""
    sentence, charset = draw(st.sampled_from(_BUILT_ON_ASCII))
    line = sentence.strip() + "\n"
    choices = [(charset.encode(line), line), (line.encode(), line), (b"status ok\n", "status ok\n")]
    return draw(st.lists(st.sampled_from(choices), min_size=1, max_size=6))


def converted(data, folder, monkeypatch):
    (folder / "input").write_bytes(data)
    output = io.TextIOWrapper(io.BytesIO())
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["utf8-gateway", "convert", str(folder / "input")])
        patch.setattr(sys, "stdout", output)
        assert main() == 0
    return output.buffer.getvalue()


@given(mixed_lines(), st.sampled_from([b"text/plain", b"text/html", b"application/xml"]), packet_sizes)
def test_a_plain_stream_http_convert_and_syslog_agree(tmp_path, monkeypatch, lines, media, sizes):
    data = b"".join(data for data, _ in lines)
    text = "".join(text for _, text in lines).encode()
    script = [(CLIENT, data), (CLIENT, CLOSE)]
    assert replay(TextRelay, plan(), script, sizes).got(UPSTREAM) == text
    assert replay(SyslogRelay, plan(), script, sizes).got(UPSTREAM) == text
    assert fetch(media, data, sizes=sizes).body == text
    assert converted(data, tmp_path, monkeypatch) == text
