"""The kinds of value that the site file's keys take."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from oddsight.core.schedule import Span, parse_span

LOWER_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Schedule = Annotated[list[Annotated[Span, BeforeValidator(parse_span)]], ONE_OR_MANY]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def one_of(choices: Any, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices():
            raise ValueError(f"{value!r} is not {what}")
        return value

    return AfterValidator(check)
