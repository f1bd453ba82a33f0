"""The one error that users see."""


class Refusal(Exception):
    """The command will not go on. The message names the place, the cause and the way out; the exit code is 2."""
