"""Kubernetes label selectors."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from kubetide.model.base import Model
from kubetide.model.names import LabelKey, LabelValue, check_label_key, check_label_value
from kubetide.model.text import quote

_WORD = r"[^\s!=,()]"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD}+)|(?P<key>{_WORD}+)"
    rf"(?:\s*(?P<sign>==|!=|=)\s*+(?P<value>{_WORD}*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,(?!\s*\Z)|\Z)"
)


class Requirement(Model):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = Field(default_factory=list)

    @model_validator(mode="after")
    def _values_suit_the_operator(self) -> Self:
        needs_values = self.operator in ("In", "NotIn")
        if needs_values != bool(self.values):
            raise ValueError(f"operator {self.operator} {'needs' if needs_values else 'takes no'} values")
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.values:
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class LabelSelector(Model):
    """Every entry must match, so an empty selector matches everything."""

    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    match_expressions: list[Requirement] = Field(default_factory=list)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )


def parse_selector(text: str) -> LabelSelector:
    """As `kubectl -l` takes it. Raises ValueError, also for an empty one, which would match everything."""
    requirements, position = list[Requirement](), 0
    while position < len(text) or not requirements:
        if not (term := _TERM.match(text, position)):
            raise ValueError(f"{quote(text)} is not a selector such as env=prod,tier!=edge or 'zone in (a,b)'")
        operator: Any = "DoesNotExist" if term["absent"] else "Exists"
        written = [term["value"]] if term["sign"] else term["values"].split(",") if term["word"] else []
        if written:
            operator = "NotIn" if (term["sign"] or term["word"]) in ("!=", "notin") else "In"
        key, values = term["absent"] or term["key"], [check_label_value(each.strip()) for each in written]
        requirements.append(Requirement(key=check_label_key(key), operator=operator, values=values))
        position = term.end()
    return LabelSelector(match_expressions=requirements)
