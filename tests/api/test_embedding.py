import json
import os
from pathlib import Path

import pytest

from agentdiff import compare
from agentdiff.api.embedding import DEFAULT_MODEL, semantic_similarity
from agentdiff.diff import compare_cohorts
from agentdiff.diff.align import Options, align
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Cohort
from tests.support.places import TOOLS
from tests.support.traces import call, run, says, trace_file

pytest.importorskip("onnxruntime")

HUB_CACHE = TOOLS / "huggingface"
SAID, PARAPHRASED = "The car was bought by my physician.", "My doctor purchased the automobile."


@pytest.fixture(scope="module")
def folder():
    from huggingface_hub import hf_hub_download

    try:
        files = [
            hf_hub_download(DEFAULT_MODEL, name, cache_dir=HUB_CACHE)
            for name in ("onnx/model.onnx", "tokenizer.json")
        ]
    except OSError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the model cannot be had: {error}")
    return str(Path(files[-1]).parent)


def test_a_paraphrase_with_no_word_in_common_forks_only_lexically(folder):
    a, b = run(says(SAID)), run(says("Bear with me."), says(PARAPHRASED))
    assert not any(row.status in ("match", "changed") and not row.forks for row in align(a, b).steps)
    rows = align(a, b, Options(measure=semantic_similarity("semantic", folder))).steps
    assert [(row.status == "added", row.forks) for row in rows] == [(True, True), (False, False)]


def test_a_tenfold_amount_never_matches_in_meaning_either(folder):
    measure = semantic_similarity("semantic", folder)
    texts = [f"I have refunded {amount} to the customer's card." for amount in (49.99, 499.99)]
    assert measure.wording(*texts) > 0.85
    assert measure(*texts) == 0


def test_cohorts_that_say_something_else_in_ever_new_words_differ_only_in_meaning(folder):
    def cohort(ref, subject):
        openings = ["Good news:", "Hello,", "Update:", "Dear customer,", "Hi there,", "Note:", "Well,", "So,"]
        texts = [f"{opening} {subject}" for opening in openings]
        return Cohort(ref=ref, runs=[run(call("send", body=text), key=text, output=text) for text in texts])

    base = cohort("a", "your parcel has shipped and will arrive soon.")
    head = cohort("b", "we closed the account because the password was stolen.")
    assert not compare_cohorts(base, head).findings
    report = compare_cohorts(base, head, similarity=semantic_similarity("semantic", folder))
    assert report.findings[0].evidence == "confirmed"
    assert {found.kind for finding in report.findings for found in (finding, *finding.effects)} == {
        "output",
        "argument",
    }
    assert report.judge.startswith("semantic")


def test_the_command_finds_the_model_by_name_and_says_so(folder, cli_process, tmp_path):
    files = [trace_file(tmp_path / f"{n}.json", says(text)) for n, text in enumerate((SAID, PARAPHRASED))]
    done = cli_process(*files, "--similarity", "semantic", "--json", env={"HF_HUB_CACHE": str(HUB_CACHE)})
    report = json.loads(done.stdout)
    assert (report["judge"], report["fork_point"]) == (f"semantic ({DEFAULT_MODEL})", None)


def test_a_cached_model_changes_no_comparison_until_it_is_asked_for(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(HUB_CACHE))
    runs = [run(output=SAID)] * 3
    assert compare(runs, runs).judge == "exact"
    monkeypatch.setenv("AGENTDIFF_SIMILARITY", "semantic")
    assert compare(runs, runs).judge == f"semantic ({DEFAULT_MODEL})"


def test_asking_for_a_model_that_cannot_be_had_is_an_error(cli_process, tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = cli_process("cohort", "--base", "a", "--head", "b", "--similarity", "semantic", env=offline)
    assert done.returncode == 2 and "could not be downloaded" in done.stderr


def test_a_damaged_model_is_an_error(tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("cut short")
    with pytest.raises(AgentdiffError, match="cannot load the model"):
        semantic_similarity("semantic", str(tmp_path))


def test_a_folder_without_a_model_says_what_it_needs(tmp_path):
    with pytest.raises(AgentdiffError, match=r"needs tokenizer\.json"):
        semantic_similarity("semantic", str(tmp_path))
