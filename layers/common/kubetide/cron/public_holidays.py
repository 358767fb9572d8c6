"""The public holidays of countries. This module is imported only when a Calendar names one."""

import re
import warnings
from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from functools import cache, lru_cache

from holidays import country_holidays
from holidays.registry import COUNTRIES

from kubetide.model.text import quote

_LIKENESS = 0.66

# A search for the next change may look past the years that it has for a country.
warnings.filterwarnings("ignore", module=r"holidays\b")


@lru_cache(maxsize=1024)
def holidays_in(country: str, subdivision: str | None, year: int) -> Mapping[date, str]:
    """Without a language, the names would follow the host's locale."""
    return dict(country_holidays(country, subdiv=subdivision, years=year, language="en_US"))


def country_code(text: str) -> str:
    """Raises ValueError with the nearest countries."""
    codes = {code: row[1] for row in COUNTRIES.values() for code in row[1:] if code.isupper()}
    if text.upper() in codes:
        return codes[text.upper()]
    names = {re.sub(r"(?<=[a-z])(?=[A-Z])", " ", row[0]): row[1] for row in COUNTRIES.values()}
    country, dash, subdivision = text.upper().partition("-")
    if dash and country in codes:
        raise ValueError(f"write country: {country} and subdivision: {quote(subdivision)}")
    if len(text) <= 3:  # any two short codes look alike
        names = {name: code for name, code in names.items() if code[0] == text[:1].upper()}
    fix = _nearest(text, names, 0.5 if len(text) <= 3 else _LIKENESS) or "; write its ISO 3166 code, such as DE or US"
    raise ValueError(f"{quote(text)} is not the code of a country with known holidays{fix}")


def subdivision_code(country: str, text: str) -> str:
    """It may be written as BE, DE-BE or Berlin. Raises ValueError with the nearest subdivisions."""
    names = _subdivisions(country)
    known = {
        each.casefold(): code
        for name, code in names.items()
        for each in (name, code, code.lstrip("0"), f"{country}-{code}")
    }
    if text.casefold() in known:
        return known[text.casefold()]
    if not names:
        raise ValueError(f"{country} has the same holidays everywhere; remove the subdivision")
    fix = _nearest(text, names, _LIKENESS) or f"; it has {', '.join(_shown(names).values())}"
    raise ValueError(f"{quote(text)} is not a subdivision of {country}{fix}")


@cache
def _subdivisions(country: str) -> dict[str, str]:
    """Their codes, by name where they have one."""
    entity = country_holidays(country)
    named = dict(entity.subdivisions_aliases)
    return named | {code: code for code in entity.subdivisions if code not in named.values()}


def _shown(codes_by_name: Mapping[str, str]) -> dict[str, str]:
    return {code: code if name == code else f"{code} ({name})" for name, code in codes_by_name.items()}


def _nearest(text: str, codes_by_name: Mapping[str, str], likeness: float) -> str:
    shown = _shown(codes_by_name)
    words = {word.casefold(): shown[code] for name, code in codes_by_name.items() for word in (name, code)}
    nearest = dict.fromkeys(words[word] for word in get_close_matches(text[:80].casefold(), words, 6, likeness))
    return f"; did you mean {' or '.join(nearest)}?" if nearest else ""
