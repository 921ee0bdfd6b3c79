"""The base of all plain data."""

import hashlib
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, round-trips through JSON, and refuses fields that it does not know."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_inf_nan="strings",
        # An alias is a field's key in stored files.
        serialize_by_alias=True,
        populate_by_name=True,
    )

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed, validated as a new one is."""
        return self.model_validate(vars(self) | changes)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
