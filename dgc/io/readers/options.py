"""User options that resolve ambiguities in an input."""

from dataclasses import dataclass, field

from dgc.errors import InputError
from dgc.graph.memory_reserver import MemoryReserver, skip_memory_check
from dgc.io.readers.format_names import FORMATS


@dataclass(frozen=True)
class ReadOptions:
    """The options documented in `dgc.load`. An option that is None is detected from the input."""

    format: str | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | bool | None = None
    directed: bool | None = None
    bipartite: bool | None = None
    header: bool | None = None
    skip_rows: int = 0
    delimiter: str | None = None
    decimal: str | None = None
    comments: str | None = None
    encoding: str = "utf-8"
    ids: str | None = None
    variable: str | None = None
    missing: bool = False
    count_repeats: bool = False
    skip_bad_rows: bool = False
    reserve_memory: MemoryReserver = field(default=skip_memory_check, repr=False)

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"Unknown format {self.format!r}. Choose from {', '.join(FORMATS)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        if self.delimiter == "" or set(self.delimiter or "") & set('"\r\n'):
            raise InputError(
                f"delimiter must be nonempty, with no quote or line break, got {self.delimiter!r}."
            )
        if self.comments and not self.comments.isascii():
            raise InputError(f"comments must be ASCII characters, got {self.comments!r}.")
        if self.skip_rows < 0:
            raise InputError(f"skip_rows must be non-negative, got {self.skip_rows}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}.") from None

    @property
    def unweighted(self) -> bool:
        """Whether weights are ignored."""
        return self.weight is False or self.weight == "none"

    @property
    def weight_name(self) -> str | None:
        """The column or attribute that the user selected as the weight, if any."""
        is_selected = not (self.weight is None or self.weight is True or self.unweighted)
        return str(self.weight) if is_selected else None

    @property
    def has_endpoint_column(self) -> bool:
        return self.source is not None or self.target is not None

    def reserve_bytes(self, input_name: str, byte_count: float) -> None:
        """Raise BudgetError if `byte_count` bytes for reading `input_name` exceed the budget."""
        self.reserve_memory(f"Reading {input_name}", byte_count)

    def resolve_direction(
        self, declared: bool | None, declared_by: str = "file"
    ) -> tuple[bool | None, str]:
        """Return `directed`, or `declared` if that is None, and the reason for the read report."""
        if self.directed is not None:
            return self.directed, "as asked"
        return declared, "" if declared is None else f"as the {declared_by} declares"
