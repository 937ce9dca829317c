"""The bodies of the evaluation and schedule routes."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from agent.evaluation.cases import MAX_CASES, Case, Label
from agent.evaluation.records import CaseResult, CheckupResult, Evaluation
from agent.frozen import Frozen
from agent.turns import Tier
from api.schemas import Name, RequestBody

SCHEDULE_NAME = r"^[A-Za-z0-9_-]{1,64}$"
UploadId = Annotated[str, StringConstraints(pattern=r"^upload_[0-9a-f]{24}$")]


class UploadCases(RequestBody):
    cases: tuple[Case, ...] = Field(min_length=1)
    upload_id: UploadId | None = Field(default=None, description="Left out for the first piece.")
    offset: int = Field(default=0, ge=0, lt=MAX_CASES, description="How many cases the earlier pieces hold.")


class Uploaded(Frozen):
    upload_id: str
    next_offset: int


class StartEvaluation(RequestBody):
    suite: Label = Field(description="A name. Results of one name form a trend.")
    cases: tuple[Case, ...] = ()
    upload_id: UploadId | None = None
    connections: dict[Label, Name] = Field(default_factory=dict, description="Where a `db` is not a connection's id.")
    concurrency: int = Field(default=4, ge=1, le=32)
    tier: Tier | None = None

    @model_validator(mode="after")
    def _has_cases(self) -> Self:
        if bool(self.cases) == bool(self.upload_id):
            raise ValueError("give exactly one of cases and uploadId")
        return self


class EvaluationList(Frozen):
    evaluations: tuple[Evaluation, ...]


class EvaluationDetail(Evaluation):
    results: tuple[CaseResult, ...] = Field(description="The finished cases, in the suite's order.")


class ErasedEvaluation(Frozen):
    evaluation_id: str
    erased: bool = True


class CreateSchedule(RequestBody):
    name: str = Field(pattern=SCHEDULE_NAME)
    cron: str | None = Field(default=None, pattern=r"^[A-Za-z0-9*/,@ -]{1,200}$")
    time_zone: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_+/-]{1,64}$", description="For cron; else UTC.")
    every_seconds: int | None = Field(default=None, ge=60, le=366 * 86_400)
    evaluation: StartEvaluation | None = None
    checkup: Name | None = Field(default=None, description="The id of the connection to check.")

    @model_validator(mode="after")
    def _is_one_thing_at_one_pace(self) -> Self:
        if (self.cron is None) == (self.every_seconds is None):
            raise ValueError("give exactly one of cron and everySeconds")
        if (self.evaluation is None) == (self.checkup is None):
            raise ValueError("give exactly one of evaluation and checkup")
        return self


class ScheduleInfo(Frozen):
    name: str
    kind: Literal["evaluation", "checkup"]
    target: str = Field(description="The suite's name, or the connection's id.")
    cron: str | None = None
    time_zone: str | None = None
    every_seconds: int | None = None
    created_at_ms: int
    next_at_ms: int | None = None
    running: bool = False


class ScheduleList(Frozen):
    schedules: tuple[ScheduleInfo, ...]


class CheckupList(Frozen):
    checkups: tuple[CheckupResult, ...]
