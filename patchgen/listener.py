"""How a job tells its caller what it is doing. The library itself prints nothing."""


class Listener:
    """Hears nothing and never asks for a stop. Subclass it to show progress."""

    def say(self, text: str) -> None:
        """Something that the user should read."""

    def progress(self, task: str, fraction: float | None, detail: str = "") -> None:
        """`fraction` is None while the end is unknown."""

    @property
    def stop_wanted(self) -> bool:
        """Read between steps. A job that stops saves what it has."""
        return False

    def ask(self, question: str) -> str | None:
        """The user's answer, or None if there is nobody to ask."""
        return None

    def key(self) -> str | None:
        """A key that the user has pressed in the terminal since the last call."""
        return None


SILENT = Listener()
