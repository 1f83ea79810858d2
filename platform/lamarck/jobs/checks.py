"""How a job is checked. These hold expected values and hidden tests, so no agent may see one."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

type Seconds = Annotated[float, Field(gt=0, le=86_400)]
type Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Check(BaseModel, frozen=True, extra="forbid"):
    pass


class Exact(_Check, frozen=True):
    kind: Literal["exact"] = "exact"


class Numeric(_Check, frozen=True):
    kind: Literal["numeric"] = "numeric"
    tolerance: Tolerance = 0


class Pattern(_Check, frozen=True):
    kind: Literal["pattern"] = "pattern"
    pattern: str


class Contains(_Check, frozen=True):
    kind: Literal["contains"] = "contains"
    must: tuple[str, ...] = ()
    must_not: tuple[str, ...] = ()


class Fields(_Check, frozen=True):
    """The job's answer is a JSON object, whose fields the submission must have."""

    kind: Literal["json"] = "json"
    tolerance: Tolerance = 0


class Case(_Check, frozen=True):
    args: list[JsonValue]
    expected: JsonValue


class Function(_Check, frozen=True):
    """Has one of `cases`, `tests` and `inputs`. The last two need the job's answer as reference."""

    kind: Literal["function", "differential"]
    name: str
    preamble: str = ""
    cases: tuple[Case, ...] = ()
    tests: str = ""
    inputs: tuple[list[JsonValue], ...] = ()
    tolerance: Tolerance = 1e-9
    timeout_seconds: Seconds = 30


class Command(_Check, frozen=True):
    kind: Literal["command"] = "command"
    command: str
    known_failures: tuple[str, ...] = ()
    acceptance: tuple[str, ...] = ()
    """Further commands, which must pass outright."""
    expect: str | None = None
    """A pattern that the command's output must hold."""
    harbor: bool = False
    """The verdict is in a reward file, and the reference is a script."""
    protected: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    delivered: bool = False
    """The diff will be used, so it must pass with its own changes to the tests too."""
    timeout_seconds: Seconds = 600


class Rubric(_Check, frozen=True):
    kind: Literal["rubric"] = "rubric"
    rubric: str


type TextCheck = Exact | Numeric | Pattern | Contains | Fields
type Check = Annotated[
    Exact | Numeric | Pattern | Contains | Fields | Function | Command | Rubric,
    Field(discriminator="kind"),
]

CHECK: TypeAdapter[Check] = TypeAdapter(Check)
EXACT = Exact()
