"""The three ways in which a Sealrun command stops short, each with its exit code."""


class SealrunError(Exception):
    """A problem to show without a traceback, with what to do next."""

    exit_code = 1

    def __init__(self, problem: str, *, advice: str = "", expected: object = None, found: object = None):
        super().__init__(problem)
        self.problem = problem
        self.advice = advice
        self.expected = None if expected is None else str(expected)
        self.found = None if found is None else str(found)

    def headline(self) -> str:
        return self.problem

    def __str__(self) -> str:
        details = {"expected": self.expected, "found": self.found, "next": self.advice or None}
        lines = [f"  {label}: {text}" for label, text in details.items() if text is not None]
        return "\n".join([self.headline(), *lines])


class CheckFailed(SealrunError):
    """The evidence is bad. `check` is a custody check's number, such as "C5", or a short name."""

    exit_code = 1

    def __init__(
        self, check: str, problem: str, *, advice: str = "", expected: object = None, found: object = None
    ):
        super().__init__(problem, advice=advice, expected=expected, found=found)
        # Pickle rebuilds an exception from `args` when it leaves a worker process.
        self.args = (check, problem)
        self.check = check

    def headline(self) -> str:
        return f"{self.check} failed: {self.problem}"


class BadInput(SealrunError, ValueError):
    """Wrong usage, or input that cannot be read."""

    exit_code = 2


class CannotTell(SealrunError):
    """Something could not be fetched or checked. Nothing is spent."""

    exit_code = 3


class TooEarly(CannotTell):
    """Waiting will help: try again in `seconds_left`."""

    def __init__(self, problem: str, seconds_left: float, *, advice: str = ""):
        super().__init__(problem, advice=advice)
        self.args = (problem, seconds_left)
        self.seconds_left = seconds_left


def interrupted_by(error: OSError | MemoryError) -> CannotTell:
    """The machine failed, not the evidence, so another try can succeed."""
    return CannotTell(
        f"this machine could not go on: {str(error) or 'out of memory'}",
        advice="Nothing is lost. Free some disk space or memory, or mend the permissions, and run again.",
    )
