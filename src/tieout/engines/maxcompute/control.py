"""The control table: one partition per target, whose one row names the run that last published to it."""

from dataclasses import dataclass

from tieout.engines.maxcompute.project import PREFIX, MaxComputeProject, quote
from tieout.model.staging import TargetState

NAME = f"{PREFIX}control"
_CREATE = (
    f"CREATE TABLE IF NOT EXISTS {quote(NAME)} (`generation` bigint, `run_id` string, `finished` boolean) "
    "PARTITIONED BY (`target` string)"
)


@dataclass(frozen=True)
class MaxComputeControl:
    project: MaxComputeProject
    target: str

    def read(self) -> tuple[TargetState, bool]:
        """The target's state, and whether its last run finished publishing."""
        table = self.project.table(NAME)
        with self.project.errors():
            if table and table.exist_partition(self._partition):
                for record in table.open_reader(self._partition, reopen=True):
                    return TargetState(record["generation"], record["run_id"]), record["finished"]
        return TargetState(), False

    def write(self, state: TargetState, finished: bool) -> None:
        if not (table := self.project.table(NAME)):
            self.project.execute(_CREATE)
            table = self.project.table(NAME)
        with (
            self.project.errors(),
            table.open_writer(self._partition, create_partition=True, overwrite=True, reopen=True) as writer,
        ):
            writer.write([[state.generation, state.run_id, finished]])

    @property
    def _partition(self) -> str:
        return f"target={self.target}"
