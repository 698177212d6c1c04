"""Text from users' files."""


def printable(text: str) -> str:
    """A name from a file must not reach a terminal, plot or file as control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
