"""Make text comparable for a search. SQLite could only do this for ASCII, and Postgres would go by its locale.

The results are stored, so a change here needs a migration.
"""

import unicodedata

import regex

# The Latin letters that Unicode does not decompose, each after what is typed in its place.
_SPELLINGS = (
    "a:ⱥ ae:æ b:ƀƃɓ c:ƈȼɕ d:đƌȡɖɗð e:ɇəǝɛ f:ƒ g:ǥɠ h:ħɦ i:ɨı j:ɉʝȷ k:ƙĸ "
    "l:łƚȴɫɬɭ m:ɱ n:ƞȵɲɳŋ o:øɔ oe:œ p:ƥ q:ɋʠ r:ɍɼɽɾ s:ȿʂ t:ŧƫƭȶʈⱦ th:þ u:ʉ "
    "v:ʋ y:ƴɏ z:ƶȥɀʐʑ "  # noqa: RUF001 - lookalikes are the point
)
_LETTERS = {
    ord(letter): plain for plain, letters in (each.split(":") for each in _SPELLINGS.split()) for letter in letters
}
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")


def without_case(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def plain(text: str) -> str:
    """The text without its case, or its Latin and Greek accents: `Łódź` becomes `lodz`."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", without_case(text)))
    return unicodedata.normalize("NFC", bare.translate(_LETTERS))
