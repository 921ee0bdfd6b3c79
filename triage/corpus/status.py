"""What a person has made of an entry. `list` reads it without loading the entry's model."""

from typing import Literal

Status = Literal["new", "open", "fixed", "ignored", "duplicate"]
