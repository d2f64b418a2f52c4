"""Finds out which logs with unfinished jobs were deleted while no shipper was running."""

import os
from collections.abc import Mapping, Sequence

from condorwatch.producers.access.open import upwards
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.log_file import LogFile, rotations_of
from condorwatch.producers.tail.log_stream import UnfinishedLog
from condorwatch.producers.tail.losses import LostLog
from condorwatch.producers.tail.open_logs import OpenLogs


class _EarlierLog:
    def __init__(self, log_id: str, log: UnfinishedLog, offset: int) -> None:
        self.id = log_id
        self.log = log
        self.path = os.fsdecode(log.path)
        self.device = os.path.dirname(self.path)
        self.intact = self.replaced = False
        self._offset = offset

    def look(self) -> None:
        """It is intact if all that was read of it is still there, under any rotation's name."""
        self.intact = self._is_at(self.path) or any(
            self._is_at(path) for path in rotations_of(self.path, self.log.uid) if path != self.path
        )

    def _is_at(self, path: str) -> bool:
        try:
            file = LogFile.identify(path, self.log.uid, True)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # it is there, and is reported as unreadable
        if file is None:
            return False
        self.replaced |= path == self.path
        return file.origin == self.log.origin and (file.compressed or file.size >= self._offset)


class EarlierLogs:
    """The logs that the last process left unfinished in `directories` or, with none, anywhere."""

    def __init__(
        self,
        logs: OpenLogs,
        unfinished: Mapping[str, UnfinishedLog],
        offsets: Mapping[str, int],
        directories: Sequence[str],
    ) -> None:
        self._logs = logs
        earlier = [_EarlierLog(key, log, offsets.get(key, 0)) for key, log in unfinished.items()]
        named = set(directories)
        self._unchecked = {
            each.id: each for each in earlier if not named or named.intersection(upwards(each.path))
        }

    def unchecked(self) -> dict[str, UnfinishedLog]:
        return {key: each.log for key, each in self._unchecked.items()}

    def check(self, run: Runner) -> None:
        """What `run` does not get to is left for the next call."""
        for key in [key for key in self._unchecked if key in self._logs.streams]:
            del self._unchecked[key]
        for each in run(list(self._unchecked.values()), _EarlierLog.look):
            del self._unchecked[each.id]
            if not each.intact:
                self._logs.losses.add(LostLog(each.id, each.log, replaced=each.replaced))
