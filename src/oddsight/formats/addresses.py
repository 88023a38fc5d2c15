"""Cameras' addresses, with passwords as people type them."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

_NETWORK = re.compile(r"(rtsps?|https?)://", re.I)
_HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d*)?"
_WITHOUT_LOGIN = re.compile(rf"(\w+)://({_HOST})((?:/[^@?=]*)?(?:[?=].*)?)")
# The login ends at the first @ that a host and a plain path follow, or else at the last.
_WITH_LOGIN = (
    re.compile(rf"(\w+)://(.*?)@({_HOST})((?:/[^@?=]*(?:[?=].*)?)?)"),
    re.compile(rf"(\w+)://(.*)@({_HOST})([/?].*)"),
)


def is_network_address(text: str) -> bool:
    return bool(_NETWORK.match(text))


@dataclass(frozen=True, repr=False)
class Address:
    """`user` and `password` are as they were typed."""

    scheme: str
    user: str
    password: str
    host: str
    """With its port."""
    path: str

    @classmethod
    def of(cls, text: str) -> Self | None:
        """None unless it is the address of a network camera."""
        if not (is_network_address(text) and text.isprintable()):
            return None
        if (parts := _WITHOUT_LOGIN.fullmatch(text)) and not re.fullmatch(r"=.*@.*", parts[3]):
            return cls(parts[1].lower(), "", "", parts[2], parts[3])
        if parts := _WITH_LOGIN[0].fullmatch(text) or _WITH_LOGIN[1].fullmatch(text):
            user, _, password = parts[2].partition(":")
            return cls(parts[1].lower(), user, password, parts[3], parts[4])
        return None

    @property
    def is_encrypted(self) -> bool:
        return self.scheme in ("rtsps", "https")

    def logins(self) -> list[tuple[str, str]]:
        """What the user and the password may be, the likelier first. A % may stand for itself, or begin a code."""
        literal, decoded = (self.user, self.password), (unquote(self.user), unquote(self.password))
        if literal == decoded:
            return [literal]
        is_encoded = quote(decoded[1], safe="").lower() == self.password.lower()
        return [decoded] if is_encoded else [literal, decoded]

    def urls(self) -> list[str]:
        """One for each of its `logins`, as FFmpeg needs it."""
        logins = (f"{quote(user, safe='')}:{quote(password, safe='')}@" for user, password in self.logins())
        return [
            f"{self.scheme}://{login if self.user or self.password else ''}{self.host}{self.path}" for login in logins
        ]
