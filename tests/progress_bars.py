"""Records the progress that a job reports."""

import contextlib


class Bars(list):
    """The description, the total and the steps taken, of each bar that `progress` has shown to its end."""

    @contextlib.contextmanager
    def progress(self, description, total):
        steps = []
        yield steps.append
        self.append((description, total, sum(steps)))
