import pytest

from gateway.protocols.http.allow_list import ascii_host_name, parse_allow_list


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
