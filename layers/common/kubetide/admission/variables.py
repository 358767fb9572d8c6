"""Text that envsubst, Flux, Helm or a plugin fills in later, and that cannot be judged before."""

import re

_VARIABLE = re.compile(r"\$[{(A-Za-z_]|[#{]\{|__\w+__|<\w[^<>]*>")


def has_variable(value: object) -> bool:
    return isinstance(value, str) and bool(_VARIABLE.search(value))
