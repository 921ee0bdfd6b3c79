"""The words that findings are sorted by. `list` needs them without the models that use them."""

from typing import Literal

Kind = Literal["crash", "invalid-cuda", "launch", "memory", "race", "wrong-result", "hang"]
Status = Literal["new", "open", "fixed", "ignored", "duplicate"]
