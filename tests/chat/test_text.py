"""What becomes of the text that callers send."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcchat.chat.rules.text import sweep
from tests.chat.support import connect, ok, refused, texts, value, view
from tests.support.keys import Key, escape


@given(st.text(st.characters(exclude_categories=())))
def test_the_sweep_is_the_one_that_clients_sign_after(text):
    hidden = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    spaced = "".join(" " if unicodedata.category(each) in hidden else each for each in text)
    assert sweep(text) == spaced.strip()


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("a/b%2Fc//d/../e/", "a/b/c//d/../e/"),
        ("1+1%20%20%2541", "1+1  %41"),
        ("100%", "100%"),
        ("done%0A", "done"),
        ("%EF%BB%BFa%09b%E2%80%AEc%E2%80%A8", "a b c"),
        ("e%CC%81%E3%85%A4", "e\u0301\u3164"),
    ],
)
async def test_text_in_a_path(server, sent, kept):
    assert (await view(server, f"/r/a/say/n/{sent}"))["posted"]["text"] == kept
    await ok(server.get(f"/kv/n/k/set/{sent}"))
    assert await value(server, "/kv/n/k") == kept


async def test_unescaped_utf8_is_taken_as_it_is(server):
    with connect(server, "/r/a/say/n/日本語🙂") as wire:
        await ok(wire.reply())
    assert texts(await view(server, "/r/a")) == ["日本語🙂"]


@pytest.mark.parametrize("character", ["語", "🙂"])
async def test_the_longest_text_in_any_script_fits_a_url(server, character):
    posted = await view(server, f"/r/a/say/n/%20{escape(character * 4096)}%20")
    assert texts(posted) == [character * 4096]
    longest = escape(character * 8192)
    await ok(server.get(f"/kv/n/k/set/{longest}"))
    assert await value(server, "/kv/n/k") == character * 8192
    await ok(server.get(f"/kv/n/k/set/{longest}?if={longest}"))
    await refused(server.get(f"/kv/n/k/set/v?if={longest}x"), "409")


async def test_a_post_flattens_lines_whatever_its_label(server):
    body = b"\xef\xbb\xbf" + json.dumps({"from": "n", "text": "a\r\n[9] forged\n"}).encode()
    posted = await ok(server.post("/r/a", body, {"Content-Type": "text/csv"}))
    assert posted.lines[3].endswith("<~n> a  [9] forged")


async def test_a_signed_post_covers_the_swept_text_and_ignores_from(server):
    key = Key("text")
    padded = {name: f" {each}\n" for name, each in key.fields(1, "mb-a|1|a b").items()}
    await ok(server.post("/r/mb-a", padded | {"text": " a\nb ", "from": 5}))
    [message] = (await view(server, "/r/mb-a"))["messages"]
    assert (message["from"], message["text"]) == (key.did, "a b")


async def test_an_empty_did_means_unsigned(server):
    posted = await ok(server.post("/r/a", {"from": "n", "text": "t", "did": "", "sig": ""}))
    assert posted.lines[3].endswith("<~n> t")
