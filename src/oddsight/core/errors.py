"""Failures that a user can act on. Each message is one line that names the cause."""


class OddsightError(Exception):
    """Something outside the user's input failed, such as a download."""


class InputError(OddsightError):
    """A file or an option cannot be used. The message names it and the cause.

    Example:
        >>> try:
        ...     oddsight.scan("missing.mp4")
        ... except oddsight.InputError as error:
        ...     print(error)
    """


class SettingError(InputError):
    """An option or a network cannot be used, so there is no point in trying the next file."""


class Outdated(InputError):
    """Someone else has changed that meanwhile."""
