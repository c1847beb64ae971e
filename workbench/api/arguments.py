"""The kinds of argument that several questions take, as schemas describe them."""

from typing import Annotated

from msgspec import Meta

from workbench.cost.selection import RANGES

Day = Annotated[str, Meta(description="A day as YYYY-MM-DD, inclusive, in the user's zone.")] | None
Range = Annotated[str, Meta(description=f"{RANGES}.")] | None
Exact = Annotated[str, Meta(description="Only the rows with this exact value.")] | None
Store = Annotated[str, Meta(description="A store's name. The default is the project's own, or the first.")] | None
Limit = Annotated[int, Meta(ge=1, le=1000)]
Offset = Annotated[int, Meta(ge=0, le=10**9)]
