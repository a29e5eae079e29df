"""Python's values to and from the API's."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import msgspec

from .errors import FactmeshError, InvalidInput, for_problem
from .models import Problem

LAST_MOMENT = "9999-12-31T23:59:59.999999"


def plain(value: object) -> object:
    """Return what JSON can carry in place of a value that it cannot."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot carry a {type(value).__name__}")


# msgspec would write NaN as null, which the daemon takes for a field left out.
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain)


def encode(body: Mapping[str, object]) -> bytes:
    try:
        return _encoder.encode(body).encode(errors="surrogatepass")  # The daemon names the field.
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"the request cannot be sent: {error}") from error


def target(path: str, query: Mapping[str, object]) -> str:
    given: dict[str, object] = {}
    for name, value in query.items():
        if value == "":  # The daemon would take it for no filter at all.
            raise InvalidInput(f"{name} is empty: pass None to leave it out")
        if value is True:
            given[name] = "true"
        elif value is not None and value is not False:
            given[name] = value if isinstance(value, str | int | float) else plain(value)
    return f"{path}?{urlencode(given, errors='surrogatepass')}" if given else path


def decode[T](data: bytes | bytearray, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError, UnicodeDecodeError:
        pass
    # msgspec refuses some valid JSON, such as 1e999. One writer's claim must not spoil a whole page.
    try:
        return msgspec.convert(json.loads(data, parse_int=_whole, object_hook=_within_datetime), kind)
    except ValueError as error:
        raise FactmeshError(f"the reply is not what peerd sends: {error}") from error


def refusal(body: bytes | bytearray, status: int = 0) -> FactmeshError:
    """Return the error for a reply, which holds no problem if a proxy made it."""
    try:
        problem = decode(body, Problem)
    except FactmeshError:
        problem = Problem(status=status, detail=f"HTTP {status}: {bytes(body[:200])!r}")
    return for_problem(problem)


def _whole(digits: str) -> int | float:
    try:
        return int(digits)
    except ValueError:  # Python bounds the digits.
        return float(digits)


def _within_datetime(fields: dict[str, Any]) -> dict[str, Any]:
    for name, value in fields.items():
        if name.endswith("_at") and isinstance(value, str) and value.startswith(LAST_MOMENT):
            fields[name] = LAST_MOMENT + "Z"  # Its nanoseconds would round up to the year 10000.
    return fields
