"""Text as the full-text indexes see it.

Each word becomes a digest of itself and its namespace. So both databases index the same plain letters, whatever their
locale; nothing in a query can be syntax; and one namespace's words neither slow nor sway the search of another.
"""

import hashlib
from collections.abc import Iterable

import regex

from threadyard.storage.folding import plain

# These scripts put no spaces between words, so each character and each pair counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_WORD = regex.compile(rf"({_UNSPACED}+)|([[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+)", regex.VERSION1)


def words(text: str) -> list[str]:
    """The words of a text: each once, in order, without case or accents."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(plain(text)):
        found += [word] if word else [*(unspaced[at : at + 2] for at in range(len(unspaced) - 1)), *unspaced]
    return list(dict.fromkeys(found))


def terms(namespace: str, texts: Iterable[str]) -> list[str]:
    return ["t" + hashlib.blake2b(f"{namespace}\0{text}".encode(), digest_size=7).hexdigest() for text in texts]
