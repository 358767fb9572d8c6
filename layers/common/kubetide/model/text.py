"""Users' text inside our messages."""

import hashlib
from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 80


def printable(text: str) -> str:
    """Spell out control characters and lone surrogates, so that text cannot steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quote(text: str) -> str:
    """A user's value as a message shows it: in quotes, printable and short."""
    cut = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    return f'"{printable(cut)}"'


def near_miss(word: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """The known word that was most likely meant, whatever the letter case."""
    from difflib import get_close_matches  # only a mistake pays for this import

    by_lower_case = {each.lower(): each for each in known}
    matches = get_close_matches(word[:_LONGEST_QUOTE].lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The tail of a message that suggests the near miss, or nothing."""
    meant = near_miss(word, known)
    return f"; did you mean {quote(meant)}?" if meant else ""


def digest_of(parts: Iterable[str]) -> str:
    return hashlib.blake2b("\n".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def first_of(items: Sequence[object], most: int = 1) -> str:
    """Such as "a, b and 3 more"."""
    named = ", ".join(map(str, items[:most]))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named


def listed(items: Sequence[str], separator: str = ", ", most: int = 5) -> str:
    """For items that are phrases: "a; b; and 3 more"."""
    more = f"{separator}and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
