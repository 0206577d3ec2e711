"""What a preview found. None of it quotes a row, since it is meant for a pull request."""

from dataclasses import dataclass, field

from tidegate.storage.records.differences import Total


@dataclass(frozen=True)
class FailedRule:
    table: str
    rule: str
    blocks: bool
    outcome: str
    partitions: tuple[str, ...]
    failed_rows: int
    # Only for a mistake in the SQL itself, and for a condition of the gate.
    message: str = ""


@dataclass(frozen=True)
class ProductChange:
    """How one product's rows would change. Counts are of keys, or of rows where it has no key."""

    product: str
    # new, changed or downstream.
    why: str
    partitions: tuple[str, ...]
    rows_before: int = 0
    rows_after: int = 0
    added: int = 0
    removed: int = 0
    changed: int = 0
    changed_columns: tuple[str, ...] = ()
    added_columns: tuple[str, ...] = ()
    removed_columns: tuple[str, ...] = ()
    retyped_columns: tuple[str, ...] = ()
    totals: tuple[Total, ...] = ()
    # The new name of each column that keeps its type and its values.
    renamed_columns: dict[str, str] = field(default_factory=dict)

    def reaches(self, columns: tuple[str, ...] | None = None) -> bool:
        """Whether a reader of these columns, or of all, would get something else."""
        touched = {*self.changed_columns, *self.added_columns, *self.removed_columns, *self.retyped_columns}
        touched.update(*self.renamed_columns.items())
        if columns is None:
            return bool(self.added or self.removed or self.changed or touched)
        return bool(self.added or self.removed or touched.intersection(columns))


@dataclass(frozen=True)
class Consumer:
    name: str
    owner: str | None
    products: tuple[str, ...]
    copy: str = ""


@dataclass
class ChangePreview:
    environment: str | None
    release: int
    # Feeds whose contract is new or has changed.
    feeds: list[str] = field(default_factory=list)
    effects: list[ProductChange] = field(default_factory=list)
    removed_products: list[str] = field(default_factory=list)
    failures: list[FailedRule] = field(default_factory=list)
    consumers: list[Consumer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The products that the next run rebuilds, because of a breaking change to columns.
    rebuilt_by_run: list[str] = field(default_factory=list)

    @property
    def blocked(self) -> bool:
        return any(failure.blocks for failure in self.failures)
