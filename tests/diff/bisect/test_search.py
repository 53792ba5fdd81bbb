import numpy as np
import pytest

from agentdiff.diff.bisect.minimize import Minimizer
from agentdiff.diff.bisect.search import Known, Search, chain, reproduce, threshold

CLEAN = Known((0.0,) * 3, (1.0,) * 3)


@pytest.mark.parametrize(("rates", "most"), [((0, 1), 13), ((0.1, 0.9), 22)])
def test_the_commit_is_found_in_no_more_repeats_than_git_bayesect_takes(rates, most):
    rng, right, taken = np.random.default_rng(1), [], []
    for guilty in range(64):
        search, asked = Search(chain(64), CLEAN), []

        def observe(commit, guilty=guilty, asked=asked):
            asked.append(commit)
            return float(rng.random() < rates[commit >= guilty])

        assert search.run(observe)
        right.append(search.probabilities.argmax() == guilty)
        taken.append(len(asked))

    assert np.mean(right) >= 0.95
    assert np.median(taken) <= most


def test_commits_that_do_not_run_stay_candidates_beside_the_first_that_does():
    search = Search(chain(16), CLEAN)

    assert search.run(lambda commit: None if commit in (5, 6) else float(commit >= 6))

    assert search.leaders().tolist() == [5, 6, 7]


def test_equally_flaky_refs_seldom_reproduce_anything():
    rng = np.random.default_rng(2)

    tries = [reproduce(Known(), lambda _: float(rng.random() < 0.3), most=30).differ for _ in range(100)]

    assert sum(tries) <= 5


def test_scores_are_cut_at_their_gap_however_uneven_the_clusters():
    assert 0.2 < threshold([0, 0.1, -0.1, 0.2, 0.05] * 10 + [1.0]) < 1


@pytest.mark.parametrize("guilty", [{0}, {11}, {3, 4}, {0, 6, 11}])
def test_exactly_the_needed_parts_are_kept_although_two_others_only_run_together(guilty):
    def observe(parts):
        return None if (2 in parts) != (9 in parts) else float(guilty <= parts)

    assert set(Minimizer(observe, CLEAN).smallest(range(12))) == guilty
