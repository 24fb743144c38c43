"""What counts as a word, the same for messages and for queries."""

import re
from typing import Literal
from unicodedata import combining, normalize

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

# Scripts whose words are not set apart by spaces. Each character is a token, and a word is found
# as a phrase of them.
_UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"  # Thai, Lao, Myanmar, Khmer
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uac00-\ud7a3"  # Hangul, which attaches particles to its words
)
_RUN = re.compile(f"[{_UNSPACED}]+")
_END_OF_RUN = "\0"
"""A token that keeps a phrase from reaching across punctuation. No message can hold it."""
_TOKEN = rf"[{_UNSPACED}\x00\p{{So}}]|[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"

# Only some combining marks go, since in Indic scripts and kana a mark makes a different word.
_IGNORED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # Hebrew and Arabic points
    "\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]"  # invisible
)
# The five are not marks themselves, but decompose to nothing else.
_MARKS = (
    "".join(filter(combining, map(chr, range(0x300, 0x10000)))) + "\u0f73\u0f75\u0f81\uff9e\uff9f"
)
_MANY_MARKS = re.compile(f"[{_MARKS}\U00010000-\U0001efff]{{32}}")
"""No script needs so many marks in a row. Beyond the first plane, a match must still be checked."""


def analyzer() -> TextAnalyzer:
    """The analyzer cuts the result of `indexable` into tokens."""
    return TextAnalyzerBuilder(Tokenizer.regex(_TOKEN)).filter(Filter.ascii_fold()).build()


def indexable(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _RUN.sub(lambda run: run[0] + _END_OF_RUN, _folded(text))


def estimate_tokens(text: str) -> int:
    """Give a quick, rough count, which stands for the cost of indexing the text."""
    return len(text) // 4 if text.isascii() else len(_normalized("NFKD", text))


def query_words(text: str, analyzer: TextAnalyzer) -> list[tuple[str, ...]]:
    """Return each distinct word of a query, as the tokens that must stand in a row."""
    folded = _folded(text.replace(_END_OF_RUN, " "))
    spaced = {(token,) for token in analyzer.analyze(_RUN.sub(" ", folded))}
    return sorted(spaced | {tuple(run) for run in _RUN.findall(folded)})


def _folded(text: str) -> str:
    # The trade mark sign would become two more letters of the word before it.
    decomposed = _normalized("NFKD", text.replace("™", " ")).casefold()
    return _normalized("NFC", _IGNORED.sub("", decomposed))


def _normalized(form: Literal["NFKD", "NFC"], text: str) -> str:
    """`normalize` takes quadratic time to sort a run of marks, so a long run goes in pieces."""
    pieces, start = [], 0
    for found in _MANY_MARKS.finditer(text):
        if all(map(combining, normalize("NFKD", found[0]))):
            pieces.append(normalize(form, text[start : found.end()]))
            start = found.end()
    return "".join(pieces) + normalize(form, text[start:])
