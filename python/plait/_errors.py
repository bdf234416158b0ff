class Error(Exception):
    """Its text is the whole diagnostic, and `kind` is as the command gives it: "syntax", "illegal", "input", ..."""

    __module__ = "plait"

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(kind, text)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[1])
