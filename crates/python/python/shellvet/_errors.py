class ShellvetError(Exception):
    """A request that couldn't be carried out. A call that is refused or fails is a result instead.

    `code` is `invalid`, `unsupportedPlatform`, `runnerMissing`, `runnerDied`, `closed`,
    or one of the runner's own, such as `notFound` or `conflict`.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
