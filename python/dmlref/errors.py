"""What the package raises."""


class Error(Exception):
    """Nothing was computed or judged: a desc, an array or a file is invalid. The message names the rule."""


class Unsupported(Error):
    """DirectML's operators cannot express this. In a runner, it skips the case with this reason."""


class Mismatch(Error, AssertionError):
    """A result has the wrong shape, type or number of outputs, so its values were not looked at."""
