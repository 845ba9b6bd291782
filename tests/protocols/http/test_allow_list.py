"""The rules of `--forward-proxy`, as pure functions. Nothing here is resolved or dialled."""

from ipaddress import ip_address

import pytest

from gateway.protocols.http.allow_list import ascii_host_name, parse_allow_list

GLOBAL = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
NOT_GLOBAL = [
    "127.0.0.1",
    "10.0.0.1",
    "172.16.0.1",
    "192.168.1.1",
    "169.254.1.1",
    "100.64.0.1",
    "0.0.0.0",
    "0.1.2.3",
    "192.0.0.9",
    "198.18.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "fe80::1",
    "fec0::1",
    "fd00::1",
    "ff0e::1",
    "2001:db8::1",
    "64:ff9b:1::1",
    "::ffff:10.0.0.1",
    "::10.0.0.1",
    "::ffff:0:10.0.0.1",
    "64:ff9b::a00:1",
    "2002:a00:1::",
    "2001:0:5db8:d822::f5ff:fffe",
]


def allows(entries, host, address, tunnel_port=None):
    return parse_allow_list(entries).allows(host, ip_address(address), tunnel_port)


@pytest.mark.parametrize("entries", ["public", "old.example", "*.example"])
def test_a_name_opens_only_globally_routable_addresses(entries):
    opened = [address for address in GLOBAL + NOT_GLOBAL if allows(entries, "old.example", address)]
    assert opened == GLOBAL


@pytest.mark.parametrize(
    ("entries", "host", "expected"),
    [
        ("Old.Example.", "OLD.example.", True),
        ("old.example", "www.old.example", False),
        ("*.old.example", "a.b.old.example", True),
        ("*.old.example", "old.example", False),
        ("*.old.example", "bold.example", False),
        ("пример.example", "xn--e1afmkfd.example", True),
    ],
)
def test_names(entries, host, expected):
    assert allows(entries, host, GLOBAL[0]) is expected
    assert parse_allow_list(entries).may_allow(host) is expected


@pytest.mark.parametrize(
    ("entries", "address", "expected"),
    [
        ("10.1.0.0/16", "10.1.2.3", True),
        ("10.1.0.0/16", "::ffff:10.1.2.3", True),
        ("::ffff:10.1.0.0/112", "10.1.2.3", True),
        ("10.1.0.0/16", "10.2.0.1", False),
        ("10.1.0.0/16", GLOBAL[0], False),
        ("[::1]", "::1", True),
        ("::/0", "::ffff:127.0.0.1", False),
        ("0.0.0.0/0", "0.0.0.0", False),
    ],
)
def test_a_listed_address_is_open_under_any_name(entries, address, expected):
    assert allows(entries, "any.example", address) is expected


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("faß.example", "xn--fa-hia.example"),
        ("FAẞ。example", "xn--fa-hia.example"),
        ("βόλος.example", "xn--nxasmm1c.example"),
        ("ΒΌΛΟΣ.example", "xn--nxasmq6b.example"),
        ("Bücher.example", "xn--bcher-kva.example"),
    ],
)
def test_a_name_is_spelled_as_a_browser_spells_it(name, spelling):
    assert ascii_host_name(name) == spelling
    allowed = parse_allow_list(name)
    assert allowed.may_allow(spelling) and not allowed.may_allow("fass.example")


def test_a_tunnel_leads_to_port_443_or_to_a_listed_address():
    assert allows("public", "old.example", GLOBAL[0], 443)
    assert not allows("public", "old.example", GLOBAL[0], 25)
    assert not allows("public", "old.example", "10.1.2.3", 443)
    assert allows("public,10.1.2.3", "old.example", "10.1.2.3", 25)


def test_the_list_prints_as_the_option():
    text = "public,*.example,10.1.2.3,fd00::/8"
    assert str(parse_allow_list(text)) == text


@pytest.mark.parametrize(
    "entry", ["", "public,", "*", "a.*.example", "http://a.example", "a.example:80", "10.1.2", "10.1.2.3/8"]
)
def test_a_wrong_entry_is_an_error(entry):
    with pytest.raises(ValueError, match=" is "):
        parse_allow_list(entry)
