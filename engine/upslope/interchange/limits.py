"""What a model may hold, and the refusals of one that is too large, damaged or of another kind."""

from upslope.errors import InputError

MAX_BYTES = 500 * 2**20
LIMITS = {
    "trees": 20_000,
    "nodes": 20_000_000,
    "nodes in one tree": 2_000_000,
    "splits on one path": 2_000,
    "columns": 10_000,
    "category levels": 1_000_000,
    "splits on levels": 3_000_000,
    "levels named in its splits": 50_000_000,
    "bytes of level sets": 2**28,
    "bytes of names and settings": 2**24,
    "names and settings": 1_500_000,
    "levels of nesting": 32,
}


class Unreadable(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The model is damaged: {cause}. Save it again from the library that trained it.")
        self.cause = cause


class TooLarge(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The model {cause}, which is the limit. Use a smaller model.")


class Unsupported(InputError):
    """A sound model that cannot be followed exactly."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"Upslope cannot represent this model exactly: {cause}. {remedy}")
        self.cause = cause


ON_A_GRID = "In Python, pass the fitted model and some rows to verify or ice, which then try it on a grid."
ONE_OUTPUT = "Train one model for each output, or for one class against the rest."


def require(holds: object, cause: str) -> None:
    if not holds:
        raise Unreadable(cause)


def within_limit(count: float, what: str) -> None:
    if count > LIMITS[what]:
        raise TooLarge(f"has more than {LIMITS[what]:,} {what}")


def within_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TooLarge(f"file is larger than {MAX_BYTES >> 20} MB")
