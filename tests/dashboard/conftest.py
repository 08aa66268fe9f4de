import queue

import numpy as np
import pytest
from bokeh.document import Document

from explorer import Embeddings
from explorer.dashboard.session import Session
from explorer.datasets.own import OwnDataset


class OfflineSession(Session):
    """A session with no browser, whose event loop is the test."""

    def __init__(self, **query):
        self._callbacks = queue.Queue()
        super().__init__(Document(), query, self._callbacks.put)

    def run_until(self, condition):
        while not condition():
            self._callbacks.get(timeout=180)()

    def finish(self, allow_messages=False, **changes):
        """Apply any changes, draw until the job has ended, and return the open tab's cards by heading."""
        if changes:
            self.change(**changes)
        self.run_until(
            lambda: self.bridge.state["job"] == self._runner.job.number and not self.bridge.state["progress"]
        )
        assert allow_messages or (self.bridge.state["error"], self.bridge.state["messages"]) == (None, [])
        assert all(card.is_complete for card in self.cards.values() if card.visible)
        return self.cards

    def follow_link(self, **query):
        self.handle_request({"request": 1, "open": True, "changes": query, "gesture": None})

    @property
    def cards(self):
        return {card.heading: card for card in self.panels[self.view.tab].objects}


@pytest.fixture
def open_session():
    """``open_session(**query)`` returns an `OfflineSession`."""
    sessions = []
    yield lambda **query: sessions.append(OfflineSession(**query)) or sessions[-1]
    for session in sessions:
        session.close(None)


def make_own_dataset(*extras, speaker_count=60, vectors_per_speaker=8, dimension=12, label="<b>mine</b>.npz"):
    """Labelled random embeddings, with the ``extras`` among ``durations`` and ``precisions``."""
    rng, speakers = np.random.default_rng(0), np.arange(speaker_count).repeat(vectors_per_speaker)
    durations = rng.uniform(1, 20, len(speakers))
    noise = rng.normal(size=(len(speakers), dimension)) * np.sqrt(0.5 + 3 / durations)[:, None]
    means = rng.normal(size=(speaker_count, dimension))[speakers] + noise
    arrays = {"durations": durations, "precisions": rng.uniform(2, 9, means.shape)}
    embeddings = Embeddings(means, speakers=speakers.astype(str).tolist(), **{name: arrays[name] for name in extras})
    return OwnDataset(embeddings, label)
