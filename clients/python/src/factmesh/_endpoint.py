"""Where the daemon is."""

import os
import re
import ssl
import sys
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import msgspec

from .errors import InvalidInput, Unavailable


class Endpoint(msgspec.Struct, frozen=True):
    """api.json, or a URL that the caller vouches for, which has no secret."""

    url: str
    token: str = ""
    secret: str | None = None
    fingerprint: str | None = None


class Locator:
    """Finds the endpoint anew for each connection, since a restart changes it."""

    def __init__(
        self, directory: str | os.PathLike[str] | None, url: str | None, tls: ssl.SSLContext | None
    ) -> None:
        if directory is not None and url is not None:
            raise InvalidInput("give a directory or a url, not both")
        if directory is not None and (not os.fspath(directory) or "://" in os.fspath(directory)):
            raise InvalidInput(f"{directory!r} is not a directory's name; pass a URL as url=")
        self._url = url
        self._tls = tls
        if url is None:
            self._file = Path(directory or default_directory()).expanduser().absolute() / "api.json"
        else:
            split(url)

    def locate(self) -> Endpoint:
        if self._url is not None:
            return Endpoint(self._url)
        try:
            endpoint = msgspec.json.decode(self._file.read_bytes(), type=Endpoint)
        except FileNotFoundError:
            raise Unavailable(
                f"no daemon is running on {self._file.parent}: start `peerd run` there"
            ) from None
        except (OSError, ValueError) as error:
            raise Unavailable(f"{self._file} cannot be read: {error}") from error
        if not endpoint.secret:
            raise Unavailable(f"{self._file} has no secret, so peerd did not write it")
        return endpoint

    def tls(self, endpoint: Endpoint) -> ssl.SSLContext | None:
        """Return the context to connect with. With a fingerprint, the caller checks the certificate."""
        if split(endpoint.url).scheme == "http":
            return None
        if endpoint.fingerprint:
            pinned = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            pinned.check_hostname, pinned.verify_mode = False, ssl.CERT_NONE
            return pinned
        self._tls = self._tls or ssl.create_default_context()
        return self._tls


def default_directory() -> Path:
    """Return the directory that peerd uses without --dir."""
    if named := os.environ.get("PEERD_DIR"):
        return Path(named)
    data = os.environ.get("XDG_DATA_HOME") or {
        "win32": os.environ.get("LOCALAPPDATA", ""),
        "darwin": Path.home() / "Library" / "Application Support",
    }.get(sys.platform, Path.home() / ".local" / "share")
    return Path(str(data), "factmesh")


def split(url: str) -> SplitResult:
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[\w./~%-]*)?", url, re.ASCII):
        raise InvalidInput(f"url is {url!r}, and must be like https://host:7070")
    return urlsplit(url)


def clean_token(token: str) -> str:
    """Return a token without the newline that `peerd agent token` prints."""
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise InvalidInput("the token is empty, or holds characters that no token has")
    return token
