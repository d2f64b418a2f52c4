from random import Random

import pytest

from condorwatch.models.learners.queue_wait import QueueWait


@pytest.mark.parametrize("asked_every", [1, 7, 32, 50])
def test_the_standing_is_the_same_however_seldom_it_is_asked_for(asked_every):
    model, random, starts = QueueWait(), Random(1), []
    for number in range(1, 201):
        queued, wait = random.randrange(50), random.randrange(1000)
        model.update(queued, queued + wait)
        starts = [*starts[-31:], (queued, wait)]
        if number % asked_every == 0:
            standing = model.get(25)
            assert standing.longest == max(wait for _, wait in starts)
            assert standing.overtaken_by == sum(queued > 25 for queued, _ in starts)
