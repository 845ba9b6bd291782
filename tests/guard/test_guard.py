"""Under `--protocol auto`, what is not plain text never leaves changed, and what is never gets refused."""

import gzip
import io
import random
import struct
import tarfile
from dataclasses import replace
from functools import reduce
from operator import xor

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from gateway.charsets import lookup
from gateway.detection.records import RECORD_ENDS
from gateway.protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM
from gateway.protocols.text import AutoRelay
from gateway.telemetry.stats import Reason
from tests.detection.texts import CASES, CHINESE, RUSSIAN
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay
from tests.wire_bytes import awkward_bytes

NAME = "欧阳建国".encode("gbk")
ROUTES = {"detected": plan(), "named": plan(client="gbk")}
routes = st.sampled_from(list(ROUTES.values()))


def checked(check, body=NAME):
    return b"\x02" + body + b"\x03" + bytes([check(body + b"\x03")])


def tar_of(content):
    archive, member = io.BytesIO(), tarfile.TarInfo("names.txt")
    member.size = len(content)
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as file:
        file.addfile(member, io.BytesIO(content))
    return archive.getvalue()[:1024]


def fix_message(body):
    return b"8=FIX.4.4\x019=%d\x01%s10=123\x01" % (len(body), body)


#: What a side sends, and words that the refusal must have.
NOT_TEXT = {
    "u16be": (struct.pack(">H", 300) + NAME + b"." * 292, "--framing length:u16be "),
    "u16be in its own high byte": (struct.pack(">H", 0x1F0) + b"." * 0x1F0, "--framing length:u16be "),
    "u16be that starts with STX": (struct.pack(">H", 600) + NAME * 75, "--framing length:u16be "),
    "u16le": (struct.pack("<H", 8) + NAME, "--framing length:u16le "),
    "u16le counting itself": (struct.pack("<H", 10) + NAME, "--framing length:u16le,adjust=-2 "),
    "u32le": (struct.pack("<I", 8) + NAME, "--framing length:u32le "),
    "u32le of 5 KiB": (struct.pack("<I", 0x1500) + NAME * 672, "--framing length:u32le "),
    "decimal": (b"000008" + NAME, "--framing length:decimal6 "),
    "decimal, in a later frame": (b"002ok003yes008" + NAME + b"002ok", "--framing length:decimal3 "),
    "decimal, before a date": (b"00182027-01-01" + NAME, "--framing length:decimal4 "),
    "u32be after a type byte": (b"D" + struct.pack(">I", 8) + NAME, "--framing length:u32be,offset=1 "),
    "a printer's position": (b"\x1b@\x1b$\xc8\x00" + NAME, "ESC/POS"),
    "Zabbix": (b"ZBXD\x01" + struct.pack("<Q", 8) + NAME, "Zabbix"),
    "NMEA": (b"$GPTXT,%s*%02X\r\n" % (NAME, reduce(xor, b"GPTXT," + NAME)), "NMEA"),
    "RELP": (b"1 open 14 relp_version=0\n2 syslog 8 " + NAME + b"\n", "RELP"),
    "headers": (b"Content-Type: text/plain\r\nContent-Length: 8\r\n\r\n" + NAME, "length"),
    "decimal, and a line end": ((b"0008" + NAME + b"\n") * 3, "--framing length:decimal4,adjust=1 "),
    "u16le, and CR LF": (b"\x08\0" + NAME + b"\r\n", "--framing length:u16le,adjust=2 "),
    "decimal after STX": (b"\x020008" + NAME + b"\x03", "--framing length:decimal4,offset=1,adjust=1 "),
    "u16be, in long frames": ((struct.pack(">H", 4000) + NAME * 500) * 3, "--framing length:u16be "),
    "netstring": ((b"8:" + NAME + b",") * 3, "netstring"),
    "FIX": (fix_message(b"35=B\x0158=" + NAME + b"\x01"), "FIX"),
    "xor": (checked(lambda data: reduce(xor, data)), "--framing delimited:02..03,check=xor "),
    "sum": (b"\x05" + checked(lambda data: sum(data) % 256), "--framing delimited:02..03,check=sum "),
    "sum outside ASCII": (checked(lambda data: sum(data) % 256, b"OK"), "check=sum"),
    "sum in hex": (b"\x02" + NAME + b"\x03%02X\r\n" % (sum(NAME + b"\x03") % 256), "checksum"),
    "Redis": (b"*2\r\n$3\r\nGET\r\n$8\r\n" + NAME + b"\r\n", "Redis"),
    "memcached": (b"set name 0 0 8\r\n" + NAME + b"\r\n", "memcached"),
    "memcached with no reply": (b"touch a 10 noreply\r\nset a 0 0 8\r\n" + NAME + b"\r\n", "memcached"),
    "LPD with a space in its queue": (b"\x02HP LaserJet\n\x038 dfA001till\n" + NAME + b"\0", "LPD"),
    "STOMP": (b"CONNECT\nhost:a\n\n\0SEND\ncontent-length:8\n\n" + NAME + b"\0", "STOMP"),
    "spamc": (b"PROCESS SPAMC/1.5\r\nContent-length: 8\r\n\r\n" + NAME, "SpamAssassin"),
    "ManageSieve": (b'"IMPLEMENTATION" "Cyrus"\r\nOK\r\n{8}\r\n' + NAME, "ManageSieve"),
    "FreeSWITCH": (b"Content-Type: auth/request\n\nContent-Length: 8\n\n" + NAME, "FreeSWITCH"),
    "SIP": (b"MESSAGE sip:a@b SIP/2.0\r\nContent-Length: 8\r\n\r\n" + NAME, "SIP"),
    "HTTP in small letters": (b"post / HTTP/1.0\r\nContent-Length: 8\r\n\r\n" + NAME, "HTTP"),
    "SMTP": (b"EHLO till.example\r\nDATA\r\n" + NAME, "SMTP"),
    "PROXY": (b"PROXY TCP4 127.0.0.2 127.0.0.1 5 6\r\n" + NAME, "--accept-proxy"),
    "MySQL": (b"J\0\0\0\n8.0.36\0\x09\0\0\0aB3#x!Qz\0\xff\xff\xff\2\0\xff\xdf\x15", "MySQL"),
    "u32le before Protocol Buffers": (struct.pack("<I", 50) + b"\n\x30" + NAME * 6, "length:u32le "),
    "SSH": (b"SSH-2.0-board\r\n\0\0\2\xac", "SSH"),
    "Modbus": (b"\x91\x07\0\0\0\6\1\3\0\x6b\0\3", "Modbus"),
    "Modbus RTU": (bytes.fromhex("01030000000ac5cd"), "Modbus RTU"),
    "Modbus RTU, writing registers": (bytes.fromhex("01109c4100020405dc09c409a0"), "Modbus RTU"),
    "Modbus RTU, writing coils": (bytes.fromhex("010f0025000801a3f32b"), "binary"),
    "DNP3": (bytes.fromhex("056405c9060003001fe8"), "DNP3"),
    "DICOM": (bytes.fromhex("01000000258900010000") + b"ANY-SCP".ljust(16), "DICOM"),
    "OPC UA": (b"HELF" + bytes.fromhex("3900000000000000ffffff7fffffff7f"), "OPC UA"),
    "a Mitsubishi PLC": (bytes.fromhex("500000ffff03000c00040001040000640000a80200"), "Mitsubishi"),
    "u-blox": (bytes.fromhex("b5620a0400000e34"), "u-blox"),
    "Thrift's binary protocol": (b"\x80\1\0\1\0\0\0\4echo" + bytes(4), "Thrift"),
    "Firebird": (bytes.fromhex("00000001000000130000000300000024000000") + b"\x08" + NAME, "length"),
    "Fluentd": (b"\x93\xa7app.log\xce\x69\xe1\xab\xc2\x81\xa3msg\xa2ok", "MessagePack"),
    "Fluentd with a long tag": (b"\x92\xd9\x21kube.var.log.containers.web-1.log\x90", "MessagePack"),
    "a map in MessagePack": (b"\x81\xafdisk_usage_high\xc3", "MessagePack"),
    "Filebeat": (b"2W\0\0\0\x012J\0\0\0\x01\0\0\0\xe8", "Filebeat"),
    "the journal": (b"__CURSOR=s=1\nMESSAGE\n" + struct.pack("<Q", 8) + NAME + b"\n\n", "journal"),
    "LDAP": (b"0\x17\2\1\1`\x12\2\1\3\4\x09cn=nobody\x80\2pw", "LDAP"),
    "Thrift": (b"\x82\x21\1\3Log\x18\2ok\0", "Thrift"),
    "ZeroMQ": (b"\xff" + bytes(7) + b"\1\x7f", "ZeroMQ"),
    "NumPy": (b"\x93NUMPY\1\0v\0{'descr': '<f8'}", "NumPy"),
    "FITS": (b"SIMPLE  =" + b"T".rjust(21) + b"END".ljust(80) + NAME, "FITS"),
    "SIP response": (b"SIP/2.0 200 OK\r\nContent-Length: 4\r\n\r\n" + NAME, "SIP"),
    "DogStatsD": (b"_e{4,4}:" + NAME + b"|" + NAME, "DogStatsD"),
    "NMEA tag block": (b"\\s:GP0001,n:1*2A\\$GPTXT,01,01,02," + NAME + b"*5C\r\n", "NMEA"),
    "a length after a magic number": (b"\xeb\x90\x08\0" + NAME, "--framing length:u16le,offset=2 "),
    "a length after STX and a command": (b"\x02A\0\x08" + NAME + b"\x03", "u16be,offset=2,adjust=1 "),
    "a length after a command, and a CRC": (b"\xa5\x5a\x01\0\x30" + NAME * 6 + b"\x9c\x41", "a check"),
    "a count before JSON": (b'104#{"m":"' + NAME * 12 + b'"}', "start with their length"),
    "a length and a CRC": (b"\0\x30" + NAME * 6 + b"\x9c\x41", "a check"),
    "four bytes, not two and a CRC": ((b"\x08\0\0\0" + NAME) * 5, "length:u32le "),
    "Open Protocol": (b"00280061001         " + NAME + b"\0", "length:decimal4,adjust=-3 "),
    "JT/T 808": (bytes.fromhex("7e83000009013912345678123401") + NAME + b"\x5a\x7e", "808"),
    "RADIUS": (b"\x01\xc7\0\x1e" + bytes(range(0x90, 0xA0)) + b"\x01\x0a" + NAME, "offset=2,adjust=-4 "),
    "CoAP": (b"\x42\x02\x7d\x34\x9a\xb1\xb4data\xff" + NAME, "CoAP"),
    "CoAP with a port": (b"\x51\x03\xa0\x18\x01\x72\x3d\x43\x46sensor\xff" + NAME, "CoAP"),
    "CoAP with a host": (b"\x51\x03\xa0\x18\x01\x39localhost\x86sensor\xff" + NAME, "CoAP"),
    "FastCGI": (b"\1\1\0\1\0\x08\0\0\0\1" + bytes(6) + b"\1\4\0\1\0\x08\0\0" + NAME, "FastCGI"),
    "uWSGI": (b"\0\x18\0\0\x0c\0QUERY_STRING\x08\0" + NAME, "uWSGI"),
    "Thrift with a longer name": (b"\x82\x21\0\x0bsendMessage\x18\x08" + NAME + b"\0", "Thrift"),
    "OSC": (b"/chatbox/input\0\0,s\0\0" + NAME + bytes(4), "OSC"),
    "SCGI": (b"24:CONTENT_LENGTH\x008\0SCGI\x001\0," + NAME, "SCGI"),
    "binkp": (b"\x80\x0d\0SYS " + NAME, "binkp"),
    "EMSI": (b"**EMSI_DAT000A{" + NAME + b"}1F3C\r", "EMSI"),
    "ZVT": (bytes.fromhex("060006000000de0978"), "ZVT"),
    "DL/T 645": (bytes.fromhex("fefefefe68aaaaaaaaaaaa681300df16"), "DL/T 645"),
    "HDLC": (bytes.fromhex("7ea0070321930f017e"), "HDLC"),
    "GT06": (bytes.fromhex("78780d01012345678901234500018cdd0d0a"), "GT06"),
    "MQTT": (b"\x10\x8c\x01\0\4MQTT\4\xc2", "MQTT"),
    "MQTT with no client name": (b"\x10\x0c\0\4MQTT\4\2\0<\0\0\xe0\0", "MQTT"),
    "Gearman": (b"\0REQ\0\0\0\7\0\0\0\x08" + NAME, "Gearman"),
    "Git": (b"001bgit-upload-pack /" + NAME[:6], "Git"),
    "Subversion": (b"( success ( 2 2 ( ) ( edit-pipeline ) ) ) ( 8:" + NAME + b" ) ", "Subversion"),
    "CVS": (b"BEGIN AUTH REQUEST\n/cvs\nann\nA\nEND AUTH REQUEST\nModified f\nu=rw\n8\n" + NAME, "CVS"),
    "ZMODEM": (b"rz\r**\x18B00000000000000\r\x8a\x11", "ZMODEM"),
    "XMODEM": (b"Start your receiver.\r\n\x01\x01\xfe" + NAME * 16, "XMODEM"),
    "YMODEM": (b"\x01\0\xffnames.txt\0" + bytes(118), "YMODEM"),
    "Kermit": (b"\x01+ S~' @-#Y3K\r\x01+!D" + NAME + b"A\r", "Kermit"),
    "TLS later on": (b"STLS\r\n\x16\x03\x01\x01\x9c\x01\0\x01\x98", "TLS"),
    "JPEG": (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "JPEG"),
    "gzip": (gzip.compress(NAME), "gzip"),
    "tar": (tar_of(NAME), "binary"),
    "an Office file": (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16), "Office"),
    "a file after a command": (b"STORE logo\r\n\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "PNG"),
    "an underline in a job with no reset": (b"Thanks\n\x1b!\x80Total\n", "print commands"),
    "a position in a job with no reset": (b"Thanks\n\x1b$\xc8\0Total\n", "print commands"),
    "a raster": (b"\x1b@Thanks\n\x1dv0\0\1\0\2\0\xf0\x0f", "control"),
    "ISO-2022-JP in a frame": (b'0008\x1b$B$"\x1b(B', "--framing length:decimal4 "),
}


def outcome(route, data, sender=CLIENT, sizes=(3, 1, 7)):
    """What the other side gets, how that ends, and the cause of a refusal."""
    dialogue = replay(AutoRelay, route, [(sender, data), (sender, CLOSE)], sizes)
    error = dialogue.stats[sender].error
    return dialogue.got(OTHER[sender]), dialogue.ending(OTHER[sender]), error


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", NOT_TEXT)
def test_what_is_not_text_is_refused_before_a_byte_changes(kind, route):
    data, words = NOT_TEXT[kind]
    seen, ending, error = outcome(ROUTES[route], data)
    assert data.startswith(seen)
    if data.isascii() and b"\x1b$" in data:  # It is ASCII, so it can pass as it is.
        assert (seen, ending) == (data, CLOSE)
        return
    assert (ending, error[0]) == (RESET, Reason.PROTOCOL)
    assert words in error[1]
    assert "--on-unsupported pass" in error[1]
    assert "--protocol text" not in error[1]


@pytest.mark.parametrize("route", ROUTES)
def test_a_count_that_syslog_cannot_carry_gets_no_advice_to_try_it(route):
    _, _, error = outcome(ROUTES[route], NOT_TEXT["a count before JSON"][0])
    assert "syslog" not in error[1]


@pytest.mark.parametrize("charset", ["gbk", None])
@pytest.mark.parametrize("sender", SIDES)
@pytest.mark.parametrize("kind", NOT_TEXT)
def test_on_request_it_passes_untouched_in_both_directions(kind, sender, charset):
    data = NOT_TEXT[kind][0]
    script = [(sender, data), 1, (OTHER[sender], "中".encode() + NAME)]
    dialogue = replay(AutoRelay, plan(client=charset, on_unsupported="pass"), script)
    assert (dialogue.got(OTHER[sender]), dialogue.got(sender)) == (data, "中".encode() + NAME)


@pytest.mark.parametrize(("command", "reply"), [(b"incr hits 1", b"5"), (b"touch a 10", b"TOUCHED")])
def test_memcached_is_known_by_a_command_and_its_answer(command, reply):
    script = [(CLIENT, command + b"\r\n"), (UPSTREAM, reply + b"\r\nVALUE a 0 8\r\n" + NAME)]
    assert "memcached" in replay(AutoRelay, plan(upstream="gbk"), script).stats[UPSTREAM].error[1]


@given(st.binary(min_size=2, max_size=2), routes, st.sampled_from(["refuse", "pass"]))
def test_no_number_lets_a_modbus_request_arrive_whole_and_changed(number, route, on_unsupported):
    request = number + bytes.fromhex("000000060106006400c8")
    seen, ending, _ = outcome(replace(route, on_unsupported=on_unsupported), request)
    assert seen == request or (ending is RESET and not seen.partition(b"\1\6\0\x64\0")[2])


def test_a_sign_from_one_side_protects_the_other():
    script = [(CLIENT, b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"), (UPSTREAM, b"+" + NAME)]
    dialogue = replay(AutoRelay, plan(upstream="gbk"), script)
    assert dialogue.events == ([b"+", RESET], [script[0][1], RESET])


@pytest.mark.parametrize(
    ("greeting", "command", "is_mail"),
    [
        (b"+OK ready\r\n", b"USER ann\r\n", True),
        (b"* OK ready\r\n", b"a1 LOGIN ann pw\r\n", True),
        (b"200 news ready\r\n", b"GROUP misc\r\n", True),
        (b"220 mail ready\r\n", b"EHLO My PC\r\n", True),
        (b"220 Welcome to our FTP and SMTP host\r\n", b"USER ann\r\n", False),
        (b"220 files ready\r\n", b"USER ann\r\n", False),
        (b"+OK ready\r\n", b"STATUS\r\n", False),
    ],
)
def test_mail_is_known_by_a_greeting_and_its_answer(greeting, command, is_mail):
    dialogue = replay(
        AutoRelay, plan(upstream="gbk"), [(UPSTREAM, greeting), (CLIENT, command), (UPSTREAM, NAME)]
    )
    assert dialogue.got(CLIENT) == greeting + (b"" if is_mail else NAME.decode("gbk").encode())


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (b"GET k\r\n", b"$8\r\n"),
        (b"delete k\r\n", b"NOT_FOUND\r\nVALUE k 0 8\r\n"),
        (b"mg k v\r\n", b"VA 8\r\n"),
        (b"watch jobs\r\n", b"WATCHING 2\r\nRESERVED 1 8\r\n"),
    ],
)
def test_a_store_of_counted_values_is_known_by_its_first_answer(command, answer):
    dialogue = replay(AutoRelay, plan(upstream="gbk"), [(CLIENT, command), (UPSTREAM, answer + NAME)])
    assert dialogue.events[CLIENT] == [answer, RESET]


def test_a_sender_that_waits_for_its_answer_is_refused_after_the_hold():
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, b"0006" + NAME[2:]), 0.25])
    assert dialogue.events == ([RESET], [b"0006", RESET])


@pytest.mark.parametrize(
    "data", [b"0002ok0003yes", "*1\r\n$3\r\n中\r\n".encode(), "0003中".encode(), b"SSH-2.0-x\r\n"]
)
def test_what_needs_no_change_is_not_refused(data):
    assert outcome(plan(), data)[:2] == (data, CLOSE)


LENGTHS = [">H", "<H", "<I", ">I", "%04d", "%06d"]
_bodies = st.lists(
    st.sampled_from([NAME, CHINESE.strip().encode("gbk"), b"amount=12", b"x" * 300]), min_size=1, max_size=4
)


@given(
    st.sampled_from(LENGTHS), st.lists(_bodies.map(b"".join), min_size=1, max_size=4), routes, packet_sizes
)
def test_no_counted_stream_leaves_changed(length, bodies, route, sizes):
    def header(size):
        return (length % size).encode() if "%" in length else struct.pack(length, size)

    data = b"".join(header(len(body)) + body for body in bodies)
    if length == "%04d" and len(bodies[0]) > 999:  # Only a zero in front tells a length from a number.
        data = b"0002ok" + data
    seen, ending, _ = outcome(route, data, sizes=sizes)
    assert data.startswith(seen)
    assert ending is RESET or seen == data


@given(st.integers(0, 2**32), st.integers(200, 3000), st.sampled_from(SIDES), packet_sizes)
@example(72193, 200, CLIENT, [1])
def test_no_random_bytes_leave_changed(seed, size, sender, sizes):
    noise = random.Random(seed).randbytes(size)
    # A record of two or three bytes may well be text, as £ and FS are, and leaves before the rest is seen.
    data = b"\x12" + noise[:16].translate(None, RECORD_ENDS) + noise[16:]
    seen, ending, _ = outcome(plan(), data, sender, sizes)
    assert data.startswith(seen)
    assert ending is RESET


@pytest.mark.parametrize("route", ROUTES)
def test_binary_is_still_noticed_late_in_a_long_stream(route):
    text = CHINESE * 1000
    script = [(CLIENT, text.encode("gbk")), (CLIENT, b"." * 64 + b"\0\1\0\x90")]
    dialogue = Dialogue(AutoRelay, ROUTES[route]).play(script, (1000, 1, 2))
    assert dialogue.events[UPSTREAM] == [text.encode() + b"." * 64 + b"\0\1\0", RESET]


LOOK_ALIKES = [
    "{}",
    "0016 {}\r\n",
    "0001,0002,{}\n",
    "01.02.2026 {}\n",
    "\x02{}\x03",
    "\x02{}\x03\r\n\x02{}\x03\x04",
    "\x05\x02{}\x1c12\x1d34\x1e\x03",
    "\x10\x02{}\x10\x03",
    "\x06{}\r",
    "{}\0\0\0\0\x02{}\0",
    "\x0c{}\r\n\x1a",
    "\x1b[1;33m{}\x1b[0m\x07\x08",
    ":n PRIVMSG #c :\x02\x0304{}\x0f\x1f\x1d\x01\r\n",
    "*3 {}\r\n",
    "$5\r\n{}\r\n",
    "220 {}\r\n",
    "35=B\x0158={}\x01",
    "8=FIX.4.4\x019=5\x0158={}\x01",
    "PK {}\n",
    "BM,{}\n",
    "000009 {}",
    "0008123456 {}\n",
    "\0\0\0\0\0\0\0\0{}\n",
    "\x1b@\x1b$@\x00{}\n",
    "%PDF {}\n",
    "12:30 {}\n",
    "<?xm{}\n",
    "\x0bMS{}\n",
    "\x1b@\x1ba\x01\x1b!\x10{}\n\x1dV\x00",
]


@given(
    st.sampled_from(LOOK_ALIKES), st.sampled_from(CASES), st.booleans(), st.sampled_from(SIDES), packet_sizes
)
def test_text_is_converted_whatever_it_looks_a_little_like(frame, case, is_named, sender, sizes):
    sentence, charset = case
    if not charset.ascii_compatible:
        frame = "{}"
    text = frame.replace("{}", sentence.strip())
    label = charset.name if is_named else "auto"
    route = plan(client=label) if sender is CLIENT else plan(upstream=label)
    assert outcome(route, charset.encode(text), sender, sizes)[:2] == (text.encode(), CLOSE)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-16"])
@pytest.mark.parametrize(
    "text", ["Hello, café " * 30 + "\n", "ПРИВЕТ, " + RUSSIAN * 9, "Если " + RUSSIAN, "Łódź i Gdańsk\n" * 9]
)
def test_utf16_and_utf32_are_not_taken_for_binary(text, codec):
    assert outcome(plan(), text.encode(codec))[:2] == (text.encode(), CLOSE)


@pytest.mark.parametrize("mark", ["\x01", "\x02"])
def test_a_burst_of_marked_records_is_not_taken_for_lengths(mark):
    for size in (1, 4, 6, 15, 29):
        text = f"{mark}{CHINESE[:size]}\r\n" * 200
        assert outcome(ROUTES["named"], text.encode("gbk"), sizes=(1 << 16,))[:2] == (text.encode(), CLOSE)


@pytest.mark.parametrize("row", ["%04d山田00012000\r\n", "%010d006田中\r\n", "%06d0000124渡辺商店\n"])
def test_a_table_of_zero_padded_numbers_is_not_taken_for_lengths(row):
    text = "".join(row % number for number in range(16, 416))
    assert outcome(plan(client="shift_jis"), text.encode("cp932"))[:2] == (text.encode(), CLOSE)


def test_a_long_burst_of_frames_that_end_in_digits_is_refused():
    data = (b"0014" + NAME + b"000120") * 1000
    assert outcome(ROUTES["named"], data, sizes=(1 << 16,))[:2] == (b"0014", RESET)


def test_text_after_a_stray_nul_is_not_taken_for_a_length():
    text = "\0Hello, " + RUSSIAN * 5
    assert outcome(plan(), text.encode("cp1251"))[:2] == (text.encode(), CLOSE)


def test_a_first_record_whose_length_is_a_letter_is_refused_when_the_client_pauses():
    dialogue = replay(AutoRelay, ROUTES["named"], [(CLIENT, b"\0A" + b"." * 57 + NAME), 1])
    assert dialogue.events[UPSTREAM] == [RESET]


def test_telnet_may_begin_after_a_prompt():
    script = [(UPSTREAM, b"Password: \xff\xfb\x01"), (UPSTREAM, NAME)]
    dialogue = replay(AutoRelay, plan(upstream="gbk"), script)
    assert dialogue.got(CLIENT) == b"Password: \xff\xfb\x01" + NAME.decode("gbk").encode()


def test_legacy_text_may_follow_utf8_in_one_record():
    script = [(CLIENT, RUSSIAN.strip().encode()), 3, (CLIENT, RUSSIAN.encode("cp1251")), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(), script).got(UPSTREAM).decode() == RUSSIAN.strip() + RUSSIAN


def test_one_damaged_byte_is_no_sign():
    data = CHINESE.encode("gbk")
    assert outcome(plan(), data + data[:8] + b"\xff" + data[8:])[0].decode().count("\ufffd") == 1


_scraps = st.sampled_from(
    [
        b"\x02",
        b"\x03",
        b"\0",
        b"\x05",
        b"0004",
        b"\r\n",
        b"<?xml ",
        b'encoding="gbk"?>',
        b"\xff\xfb\x01",
        b"\x89PNG",
    ]
    + [data[:12] for data, _ in NOT_TEXT.values()]
)


@given(
    st.lists(_scraps | awkward_bytes | st.just(NAME), max_size=8),
    routes,
    st.sampled_from(SIDES),
    packet_sizes,
)
def test_any_bytes_have_the_same_fate_at_any_split(scraps, route, sender, sizes):
    """The one exception is UTF-16 whose first byte is ENQ, which goes at once if it comes alone."""
    data = b"".join(scraps)
    if data.startswith(b"\x05"):
        bytewise = Dialogue(AutoRelay, route).play([(sender, data), (sender, CLOSE)], (1,))
        assume("taken for ENQ" not in str(bytewise.stats[sender].error))
    assert outcome(route, data, sender, sizes)[1] in (CLOSE, RESET)


def test_telnet_takes_over_after_a_banner_with_the_text_around_it():
    banner, prompt = "Добро пожаловать на станцию\r\n", "Введите ваше имя: "
    script = [
        (UPSTREAM, banner.encode("cp866") + b"\xff\xfc\x01" + prompt.encode("cp866")),
        1,
        (UPSTREAM, CLOSE),
    ]
    dialogue = replay(AutoRelay, plan(), script)
    assert dialogue.events[CLIENT] == [banner.encode() + b"\xff\xfc\x01" + prompt.encode(), CLOSE]
    assert dialogue.relay.name == "telnet"


def test_russian_is_not_telnet():
    text = "Я вас поздравляю!\r\nя меняю пароль\r\n"
    assert outcome(plan(client="cp1251"), text.encode("cp1251"))[0].decode() == text


def test_host_text_that_opens_with_a_shift_is_not_taken_for_a_length():
    text = "東京都千代田"
    for tail in ("", "1"):
        script = [(CLIENT, lookup("cp930").encode(text + tail)), (CLIENT, CLOSE)]
        assert replay(AutoRelay, plan("cp930"), script).got(UPSTREAM).decode() == text + tail
