"""When two spellings are one name. Names that a gallery holds already are left as they are."""

import unicodedata
from functools import lru_cache

from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError

# They come along with pasted text. Joiners are not among them, since Persian and emoji need those.
_STRAYS = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"  # Hangul fillers and empty Braille


@lru_cache(maxsize=2**15)  # a new name is compared with every other
def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or invisible characters."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(filter(_is_drawn, letters)).split())


def new_name(name: str) -> str:
    """A name that is about to be given to someone."""
    if all(unicodedata.category(c)[0] in "MZ" for c in name_key(clean_name(name))):
        raise StreamrecError(f"the name {name!a} has no visible character")
    return clean_name(name.translate(_STRAYS))


def _is_drawn(character: str) -> bool:
    return (
        unicodedata.category(character) != "Cf"
        and character not in _BLANK_LETTERS
        and not "\ufe00" <= character <= "\ufe0f"  # variation selectors
    )
