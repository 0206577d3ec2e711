"""The `governance` settings."""

from pydantic import Field

from tidegate.project.documents import Section

# How every text that stands in for an erased one starts.
TOKEN_PATTERN = r"^erased-[0-9a-f]{12}"


class GovernanceSettings(Section):
    # The secret under which erased people are remembered. Default: a random one, kept in the store.
    erasure_key: str | None = Field(default=None, repr=False)
    audit_years: int = Field(default=7, ge=1, le=100)
    # How long a candidate that nothing waits for is kept.
    abandoned_days: int = Field(default=7, ge=0, le=36500)
    # How long retention and erasure wait for runs and commands that are under way.
    wait_seconds: float = Field(default=600, ge=0)
