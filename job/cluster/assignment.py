"""What a worker's child is asked to do, and the check that it will give the client's bits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from attest.protocol import StudyEntry, find_root
from bootstrap import names
from bootstrap.errors import CannotTell, SealrunError
from job.blame import blaming_study
from job.execution import Shard
from job.power.subject import Fingerprint, Subject, version_of
from job.study import Study

Task = TypeVar("Task")
Done = TypeVar("Done")

MATCH_ADVICE = (
    "Give every worker this machine's platform, library versions and Sealrun, and the study's repository "
    "at the same path or as its working folder."
)


@dataclass(frozen=True)
class Assignment(Generic[Task, Done]):
    name: str
    entry: StudyEntry
    root: Path | None
    fingerprint: Fingerprint
    work: Callable[[Subject, Task], Done]

    def perform(self, task: Task) -> Done:
        return self.work(self._subject, task)

    @cached_property
    def _subject(self) -> Subject:
        root = self.root
        if root and not (root / names.PROTOCOL).is_file():
            root = find_root(Path.cwd())
        try:
            subject = Subject.load(self.name, self.entry, root)
        except SealrunError as error:
            raise CannotTell(
                f"the study cannot be loaded: {error.headline()}", advice=MATCH_ADVICE
            ) from error
        # The client's list counts, since a library may import another only where it happens to be installed.
        libraries = {library: version_of(library) for library in self.fingerprint.libraries}
        own = subject.fingerprint.model_copy(update={"libraries": libraries})
        if differences := self.fingerprint.differences(own):
            raise CannotTell(f"the results could differ, because {differences}", advice=MATCH_ADVICE)
        return subject


@dataclass
class ShardWork:
    """Computes shards of one seed, on a study that each child starts once."""

    seed: str
    study: Study[Any] | None = None

    def __call__(self, subject: Subject, rows: range) -> Shard:
        with blaming_study():
            self.study = self.study or subject.loaded.start(self.seed)
            return dict(self.study.compute(rows))
