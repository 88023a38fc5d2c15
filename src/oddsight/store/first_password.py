"""The first admin's password, which lies in a file until it is changed."""

import os
from contextlib import suppress
from pathlib import Path

from oddsight.store.accounts import Accounts, new_password

FIRST_USER = "admin"


def path_of(folder: Path) -> Path:
    return folder / "first-password.txt"


def make_first_admin(folder: Path, accounts: Accounts) -> None:
    if not (password := os.environ.get("ODDSIGHT_ADMIN_PASSWORD")):
        path_of(folder).touch(0o600)
        path_of(folder).write_text(f"{(password := new_password())}\n")
    accounts.put(FIRST_USER, "admin", password)


def forget_if_changed(folder: Path, accounts: Accounts) -> None:
    with suppress(FileNotFoundError):
        if not accounts.verified(FIRST_USER, path_of(folder).read_text().strip()):
            path_of(folder).unlink()
