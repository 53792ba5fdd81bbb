import time

from agentdiff.runs import idle
from agentdiff.runs.scan import Reader
from tests.support.runs import fill, run_spans


def test_an_idle_store_gets_its_tables_before_anyone_reads_it(tmp_path, monkeypatch):
    monkeypatch.setattr(idle, "_LEAST_QUIET_SECONDS", 0.05)
    store = fill(tmp_path, run_spans())

    with idle.deriving_when_idle(str(tmp_path), 0):
        while not [
            path for path in store.cache_dir.glob("tables/*/*/about.json") if "draft" not in path.parent.name
        ]:
            time.sleep(0.05)

    assert len(Reader(tmp_path, engine=lambda *_: 1 / 0).runs("main")) == 1
