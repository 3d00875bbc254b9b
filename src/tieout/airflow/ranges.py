"""The tasks that stage one large table as mapped key ranges."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tieout.airflow.operators import StageOperator
from tieout.airflow.running import PipelineTask, Work, retrying_only_what_may_pass

if TYPE_CHECKING:
    from tieout.model.record import RunRecord
    from tieout.steps.recorded import Steps


class SplitOperator(PipelineTask):
    """Cuts the table into ranges, and returns the run's id."""

    def execute(self, context: Any) -> str:
        from tieout.steps.ranges import split

        with retrying_only_what_may_pass():
            steps, record = self.work.begin(context, None)
            split(steps, record)
        return record.id


class RangeOperator(PipelineTask):
    template_fields: Sequence[str] = ("run_id",)

    def __init__(self, *, run_id: Any, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run_id, self.index = run_id, index

    def execute(self, context: Any) -> None:
        from tieout.steps.ranges import stage_range

        with retrying_only_what_may_pass():
            stage_range(self.work.steps(context, self.run_id), self.run_id, self.index)


class GatherOperator(StageOperator):
    """Adds the ranges up. Once `split` has succeeded it runs however they ended, to let go of their snapshot."""

    template_fields: Sequence[str] = ("run_id",)

    def __init__(self, *, run_id: Any, **kwargs: Any) -> None:
        kwargs["trigger_rule"] = "all_done_min_one_success"
        super().__init__(**kwargs)
        self.run_id = run_id

    def staged(self, context: Any) -> tuple["Steps", "RunRecord"]:
        from tieout.steps.ranges import gather

        steps = self.work.steps(context, self.run_id)
        return steps, gather(steps, self.run_id)


def add_ranges(work: Work, count: int, common: dict[str, Any]) -> StageOperator:
    run_id = SplitOperator(task_id="split", work=work, **common).output
    ranges = RangeOperator.partial(task_id="range", work=work, run_id=run_id, **common).expand(index=list(range(count)))
    gathered = GatherOperator(task_id="stage", work=work, part=None, run_id=run_id, **common)
    ranges >> gathered
    return gathered
