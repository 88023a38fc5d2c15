"""The first admin's password, which lies in a file until it is changed."""

import os
from contextlib import suppress
from pathlib import Path

from oddsight.store.accounts import Accounts, new_password
from oddsight.store.state import State

FIRST_USER = "admin"


def path_of(state: State) -> Path:
    return state.folder / "first-password.txt"


def make_first_admin(state: State, accounts: Accounts) -> None:
    if not (password := os.environ.get("ODDSIGHT_ADMIN_PASSWORD")):
        path_of(state).touch(0o600)
        path_of(state).write_text(f"{(password := new_password())}\n")
    accounts.put(FIRST_USER, "admin", password)


def forget_if_changed(state: State, accounts: Accounts) -> None:
    with suppress(FileNotFoundError):
        if not accounts.verified(FIRST_USER, path_of(state).read_text().strip()):
            path_of(state).unlink()
