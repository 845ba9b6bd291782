import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import Faults, lookup
from gateway.charsets.site_table import with_table
from gateway.stream.encoding import EncodeBack
from gateway.stream.references import References
from gateway.stream.stage import END, STEP, Pipe, drain
from gateway.telemetry.stats import Stats
from tests.replay import packet_sizes, split

# In each part, ж must become a reference and щ must stay. The charset has é.
COMMON = [
    "жé > e\u0301ж",
    '<a href="ж>" title=\'"ж\' щ = "ж"/>',
    '<b class="plain">ж</b>',
    "<aщ>ж</aщ>",
    "<!-- щ > <a b='щ -->",
    "<![CDATA[ щ ]> щ ]]>",
    "<?php щ > щ ?>",
    "<!DOCTYPE щ>",
    '<br title="ж"/>ж',
    "<scripted>ж</scripted>",
    "<title>ж</title>",
]
IN_HTML = [
    "<a b=ж щ=ж>",
    "1 <ж 2",
    "<SCRIPT a='ж'>щ<b>щ</style></scripts>щ</Script >",
    "<script><!-- щ <script>щ</script> щ --></script>",
    "<script><!-- щ <script> --> щ</script>",
    "<script><!--> щ <script> щ</script>",
    "<script><!-- щ </script>",
    "<style>щ</style>",
    "\x85",
]
IN_XML = ["<щ a='ж'>ж</щ>", "<script>ж</script>"]


@pytest.mark.parametrize(("is_html", "parts"), [(True, COMMON + IN_HTML), (False, COMMON + IN_XML)])
@given(st.data(), packet_sizes)
def test_references_stand_only_where_they_are_understood(is_html, parts, draw, sizes):
    text = "".join(draw.draw(st.lists(st.sampled_from(parts), max_size=8)))
    stage = References(lookup("iso-8859-3"), is_html, Faults())
    output = b"".join(map(stage.feed, split(text.encode(), sizes))) + stage.feed(b"", END)
    assert output.decode() == text.replace("ж", "&#1078;").replace("e\u0301", "é")


def test_an_end_that_comes_while_the_encoder_is_busy_loses_no_letter():
    charset = lookup("cp1252")
    stats = Stats()
    stage = Pipe(References(charset, True, stats), EncodeBack(charset, stats))
    text = b"a" * 2 * STEP
    assert stage.feed(text) + drain(stage, b"") == text


def test_code_points_that_a_table_spells_together_need_no_reference():
    charset = with_table(lookup("sjis"), "0xF041 0x845B+0xE0100")
    text = "<a>葛\U000e0100 葛 辻\U000e0100</a>"
    written = References(charset, False, Faults()).feed(text.encode(), END)
    assert written.decode() == "<a>葛\U000e0100 葛 辻&#917760;</a>"
