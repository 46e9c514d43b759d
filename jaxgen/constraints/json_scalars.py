"""Numbers, and strings with patterns or formats, as acceptors of their JSON.

outlines-core ignores bounds, lets digits run on without end, and drops a pattern beside a length.
Its patterns can write a bare quote, and its dates include February 31st.
"""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.machines import substitute
from jaxgen.constraints.regexes import regex_acceptor

_FOURS = "(0[48]|[2468][048]|[13579][26])"
_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE = f"([1-9][0-9]{{3}}-({_DAY})|([1-9][0-9]{_FOURS}|([2468][048]|[13579][26])00)-02-29)"
_HOURS = "([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_HOURS}:[0-5][0-9](\.[0-9]{{1,6}})?(Z|[+-]{_HOURS})"
_BYTE = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_HOST = r"([a-z0-9]+(-[a-z0-9]+)*\.)+[a-z]{2,}"
_IN_URI = "([A-Za-z0-9._~+=&/:-]|%[0-9A-F]{2})"

FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "uuid": "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "email": rf"[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*@{_HOST}",
    "hostname": _HOST,
    "ipv4": rf"{_BYTE}(\.{_BYTE}){{3}}",
    "uri": rf"https?://{_HOST}(/{_IN_URI}*)?(\?{_IN_URI}*)?(#{_IN_URI}*)?",
}
"""The usual values of each format, and no invalid one."""
_LONGEST = {"email": 64, "hostname": 63, "uri": 128}

_ESCAPED = '"\\\b\f\n\r\t'
# Some readers end a line at one of these, or cannot print it.
_UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_DIGITS = 15  # A float holds this many, so reading a number never rounds it onto a bound.


def as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(f"[{_UNPRINTABLE}]", lambda match: f"\\u{ord(match[0]):04x}", text)


def string_acceptor(schema: Mapping[str, Any]) -> Acceptor:
    """The keywords speak of the string that is meant, so escapes and quotes come last."""
    least = int(schema.get("minLength", 0))
    most = [
        n
        for n in (schema.get("maxLength"), _LONGEST.get(schema.get("format", "")))
        if n is not None
    ]
    if most and min(most) < least:
        return Acceptor()
    character = f"([^{_UNPRINTABLE}]|[{re.escape(_ESCAPED)}])"
    acceptors = [regex_acceptor(f"{character}{{{least},{int(min(most)) if most else ''}}}")]
    if "format" in schema:
        acceptors.append(regex_acceptor(FORMATS[schema["format"]]))
    if "pattern" in schema:  # Validators differ on whether `\d` and `\w` go past ASCII.
        acceptors += [regex_acceptor(schema["pattern"], n, anywhere=True) for n in (0, re.ASCII)]
    escapes = {each: Acceptor.of_texts([as_json(each)[1:-1]]) for each in _ESCAPED}
    return substitute([regex_acceptor('"S"')], {"S": substitute(acceptors, escapes)})


def number_acceptor(schema: Mapping[str, Any], *, is_integer: bool) -> Acceptor:
    """A number within the bounds, without an exponent. Only a long bound allows more digits."""
    fraction = "" if is_integer else r"(\.[0-9]+)?"
    longest = max([_DIGITS, *(len(str(abs(int(bound)))) + 1 for bound in schema.values())])
    acceptors = [
        regex_acceptor(f"-?(0|[1-9][0-9]*){fraction}"),
        regex_acceptor(f"-?([0-9]{{1,{longest}}}|([0-9]\\.?){{1,{_DIGITS}}})"),
        regex_acceptor("-[0.]*", negated=True),
    ]
    for keyword, bound in schema.items():
        is_lower, is_strict = keyword.lower().endswith("minimum"), keyword.startswith("exclusive")
        # Either the number is past the bound, as seen from zero, or it must not be.
        is_past = is_lower == (bound >= 0)
        past = _past(bound, or_equal=is_past != is_strict)
        acceptors.append(regex_acceptor(past, negated=not is_past))
    return substitute(acceptors, {})


def _past(bound: float, *, or_equal: bool) -> str:
    """A regex for the numbers on the bound's side of zero that are further from zero than it."""
    exact = Decimal(int(bound)) if bound == int(bound) else Decimal(repr(bound))
    whole, _, fraction = f"{exact.copy_abs():f}".partition(".")
    choices = [rf"[0-9]{{{len(whole) + 1},}}(\..*)?", rf"{whole}\.{fraction}0*[1-9].*"]
    for place, digit in enumerate(whole):
        if digit != "9":
            rest = len(whole) - place - 1
            choices.append(rf"{whole[:place]}[{int(digit) + 1}-9][0-9]{{{rest}}}(\..*)?")
    for place, digit in enumerate(fraction):
        if digit != "9":
            choices.append(rf"{whole}\.{fraction[:place]}[{int(digit) + 1}-9].*")
    if or_equal:
        choices.append(rf"{whole}\.{fraction}0*" if fraction else rf"{whole}(\.0+)?")
    return f"{'-' * (bound < 0)}({'|'.join(choices)})"
