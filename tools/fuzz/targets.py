"""Every fuzz target, by name. A new variant goes at the end of its list, so that saved inputs keep theirs."""

from functools import partial

from . import parsers, relays, samples, web
from .relays import TextFinder
from .target import Target

_GBK = "client-charset=gbk"
_SIDES = [_GBK, "", "upstream-charset=gbk", "client-charset=shift_jis on-invalid=close on-unencodable=close"]
_SITES = ["", "upstream-charset=gbk", _GBK, "client-charset=auto"]
_FORM_TYPES = ["application/x-www-form-urlencoded", "multipart/form-data;boundary=B"]
_DOCUMENT_TYPES = ["text/html", "text/html;charset=gbk", "text/xml", "text/css", "text/event-stream"]


def _each(firsts: list[str], seconds: list[str]) -> list[str]:
    return [f"{first} {second}" for second in seconds for first in firsts]


def _relay(find_text: TextFinder, variants: list[str], inputs: list[bytes]) -> Target:
    return Target(partial(relays.conversation, find_text), variants, inputs)


_OPENINGS = [*samples.TEXT, *samples.NOT_TEXT, samples.TELNET[0], samples.SYSLOG[0], samples.HL7[0]]
_DETECTED = ["", "detect=line", "client-charset=gbk,big5,koi8-r", "repair=auto", "reverse=encode"]
_OTHER_FRAMINGS = [
    "framing=length:decimal4",
    "framing=length:u8,offset=2,skip=1",
    "framing=length:u32le,adjust=-4",
    "framing=delimited:0d0a",
    "framing=delimited:0202..0303,check=sum",
]
_FIXED = ["client-charset=shift_jis", "client-charset=auto", "client-charset=cp930", "upstream-charset=gbk"]
_HTTP = _each(["protocol=http"], _SITES)

TARGETS = {
    "guard": _relay(relays.all_of_it, [*_SIDES, "on-unsupported=pass"], [*_OPENINGS, samples.ASTM[0]]),
    "detected": _relay(relays.all_of_it, _each(["protocol=text"], _DETECTED), samples.TEXT),
    "telnet": _relay(relays.outside_telnet_commands, _each(["protocol=telnet"], _SIDES), samples.TELNET),
    "syslog": _relay(relays.all_of_it, _each(["protocol=syslog"], _SIDES), samples.SYSLOG),
    "length": _relay(relays.after_lengths, _each(["framing=length:u16be"], _SIDES), samples.LENGTHS),
    "delimited": _relay(
        relays.between_marks, _each(["framing=delimited:02..03,check=xor"], _SIDES), samples.DELIMITED
    ),
    "fixed": _relay(relays.all_of_it, _each(["framing=fixed:4,10,2"], _FIXED), samples.FIXED),
    "other-framings": _relay(
        relays.no_text, _each(_OTHER_FRAMINGS, _SIDES), samples.LENGTHS + samples.DELIMITED
    ),
    "datagrams": Target(
        relays.datagrams, [*_SIDES[:3], "protocol=text", "repair=auto"], [*_OPENINGS, *samples.SYSLOG]
    ),
    "hl7": Target(relays.with_hl7_replies, _each(["protocol=hl7"], _SIDES), samples.HL7),
    "astm": Target(relays.with_true_astm_checksums, _each(["protocol=astm"], _SIDES), samples.ASTM),
    "request": Target(web.any_request, [*_HTTP, "forward-proxy=127.0.0.1"], samples.REQUESTS),
    "response": Target(web.any_response, _HTTP, samples.RESPONSES),
    "markup": Target(web.document, _each(_DOCUMENT_TYPES, _HTTP[:2]), samples.DOCUMENTS),
    "form": Target(web.form, _each(_FORM_TYPES, _HTTP[1:]), samples.FORMS),
    "proxy-header": Target(parsers.header, ["v1", "v2"], samples.PROXY_HEADERS),
    "site-table": Target(
        parsers.site_table, ["shift_jis", "gbk", "euc-jp", "latin1", "cp930"], samples.SITE_TABLES
    ),
    "values": Target(parsers.value, list(parsers.OPTIONS), [text.encode() for text in samples.VALUES]),
    "config-file": Target(parsers.config_file, ["gateway.toml"], samples.FILES),
}
