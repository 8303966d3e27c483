"""Recompute what searches compare, so that `lodz` finds `Łódź` in memory and in threads' titles.

It has its own copy of the folding, so that it does the same in every later release.
"""

import hashlib
import unicodedata
from collections.abc import Callable
from typing import Any

import regex
import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_BATCH = 500
_SPELLINGS = (
    "a:ⱥ ae:æ b:ƀƃɓ c:ƈȼɕ d:đƌȡɖɗð e:ɇəǝɛ f:ƒ g:ǥɠ h:ħɦ i:ɨı j:ɉʝȷ k:ƙĸ "
    "l:łƚȴɫɬɭ m:ɱ n:ƞȵɲɳŋ o:øɔ oe:œ p:ƥ q:ɋʠ r:ɍɼɽɾ s:ȿʂ t:ŧƫƭȶʈⱦ th:þ u:ʉ "
    "v:ʋ y:ƴɏ z:ƶȥɀʐʑ "  # noqa: RUF001 - lookalikes are the point
)
_LETTERS = {
    ord(letter): plain for plain, letters in (each.split(":") for each in _SPELLINGS.split()) for letter in letters
}
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_WORD = regex.compile(rf"({_UNSPACED}+)|([[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+)", regex.VERSION1)

_memories = sa.table("memories", *map(sa.column, ("id", "namespace", "content", "terms")))
_threads = sa.table("threads", *map(sa.column, ("id", "search_text")))


def upgrade() -> None:
    _rewrite(_memories, "terms", _terms)
    _rewrite(_threads, "search_text", _search_text)


def _rewrite(table: sa.TableClause, name: str, compute: Callable[[sa.Row[Any]], str | None]) -> None:
    """Set a column in the rows where it differs from what is computed."""
    connection = op.get_bind()
    first = sa.select(table).order_by(table.c.id).limit(_BATCH)
    update = table.update().where(table.c.id == sa.bindparam("row"))
    rows = connection.execute(first).all()
    while rows:
        if changed := [{"row": row.id, name: new} for row in rows if (new := compute(row)) != getattr(row, name)]:
            connection.execute(update, changed)
        rows = connection.execute(first.where(table.c.id > rows[-1].id)).all()


def _terms(row: sa.Row[Any]) -> str:
    if row.content.isascii():
        return str(row.terms)
    words: list[str] = []
    for unspaced, word in _WORD.findall(_plain(row.content)):
        words += [word] if word else [*(unspaced[at : at + 2] for at in range(len(unspaced) - 1)), *unspaced]
    digests = (hashlib.blake2b(f"{row.namespace}\0{word}".encode(), digest_size=7) for word in dict.fromkeys(words))
    return " ".join(f"t{digest.hexdigest()}" for digest in digests)


def _search_text(row: sa.Row[Any]) -> str | None:
    # A search takes the id itself for a thread that has no text.
    text = row.search_text or row.id
    return row.search_text if text.isascii() else _plain(text)


def _plain(text: str) -> str:
    caseless = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", caseless)).translate(_LETTERS))
