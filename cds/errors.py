"""The one exception that is shown without a traceback."""


class UserError(Exception):
    """An error in the user's input or environment. The message names the cause and the fix."""


def get_first_line(error: BaseException) -> str:
    """Returns the first line of an exception's message, to quote in a `UserError`."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
