"""A config is read however people and their tools spell it, or else its own line is blamed."""

import pytest

from configs import print_config
from harness import succeed


def daily(setting):
    return f"generators: {{d: {{type: daily, {setting}}}}}"


SAME = {
    "log: {level: INFO, format: JSON}": "log: {format: json}",
    "log: {level: Warn}": "log: {level: warning}",
    "listen: {tcp: OFF, http: false, public_metrics: True}": "listen: {public_metrics: true}",
    "listen: {public_metrics: yes}": "listen: {public_metrics: true}",
    "listen: {public_metrics: No}": "",
    "clock: {max_lead: 2S, max_jump: 1H}": "clock: {max_lead: 2s, max_jump: 1h}",
    "generators: {s: {type: Snowflake, layout: Sonyflake}}": "generators: {s: {type: snowflake, layout: sonyflake}}",
    daily("lend: false"): daily("lend: off"),
    **{daily(f"utc_offset: {zero}"): daily("utc_offset: Z") for zero in ("+0000", "-00:00", "+00", "UTC", "gmt")},
    **{daily(f"utc_offset: {east}"): daily("utc_offset: +08:00") for east in ("+0800", "+8", "+8:00", "UTC+8")},
    daily("utc_offset: -0330"): daily("utc_offset: -03:30"),
    **{
        daily(f"epoch: {time}"): daily("epoch: 2020-01-01T00:00:00Z")
        for time in ("2020-01-01T00:00:00+0000", "2020-01-01 08:00:00+08", "2020-01-01 00:00:00 UTC")
    },
}


@pytest.mark.parametrize("spelling", SAME)
def test_another_spelling_means_the_same(spelling):
    assert succeed(print_config(spelling)) == succeed(print_config(SAME[spelling]))


@pytest.mark.parametrize(
    "text",
    [*(daily(f"utc_offset: {offset}") for offset in ("8", "+830", "+08:75", "+24", "+08:0", "+-8", "CET"))]
    + ["clock: {max_jump: 1M}", "node: {store: DB}\nstores: {db: {type: postgres, host: h, database: d}}"],
)
def test_a_spelling_that_is_in_doubt_is_refused(text):
    assert print_config(text).returncode == 78


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(
    "line, cause",
    [
        ("  max_lead:\u00a01s", "U+00A0"),
        ("\u00a0\u00a0max_lead: 1s", "U+00A0"),
        ("  max_lead: 1s\u00a0# why: not", "U+00A0"),
        ("  max_lead:\u202f1s", "U+202F"),
        ("  max_lead:\u30001s", "U+3000"),
        ("  max_lead: 1s\u200b", "U+200B"),
        ("\ufeff  max_lead: 1s", "U+FEFF"),
        ("  max_lead\uff1a1s", "U+FF1A"),
        ("  max_lead: \u201c1s\u201d", "U+201C"),
        ("  max_lead:1s", "a space after"),
        ("  max_lead = 1s", "key"),
        ("\tmax_lead: 1s", "a tab"),
    ],
)
def test_a_typo_is_blamed_on_its_own_line(line, cause, is_last):
    before = 'socket: "/a\u00a0b"  # c\u00a0d\nclock:\n  max_jump: 1d\n'
    refusal = print_config(before + line + ("" if is_last else "\n\n  # e\n  max_downtime: 1d\nnode: 1\n")).stderr
    assert "/dev/stdin:4: " in refusal and cause in refusal


def test_such_characters_in_a_name_or_in_quotes_are_text():
    printed = succeed(print_config("generators:\n  a\u3000b\uff1a: {type: serial, format: '\u201cA:\u00a0{n}'}"))
    assert "a\u3000b\uff1a" in printed and "\u201cA:" in printed
