import random

from agentdiff.runner.bisect.patch import Patch


def tree(repository, commit):
    return repository.git("rev-parse", f"{commit}^{{tree}}")


def test_all_parts_give_the_new_tree_and_taking_all_out_gives_the_old(repository):
    long = "".join(f"line {number}\n" for number in range(20))
    old = repository.commit(
        {"gone": "x\n", "moved.md": long, "run.sh": "true\n", "uv.lock": "a\nb\n", "d": "f"}
    )
    repository.git("mv", "moved.md", "new é name.md")
    repository.git("rm", "-q", "gone", "d")
    (repository.path / "run.sh").chmod(0o755)
    (repository.path / "image").write_bytes(b"\0\xff")
    (repository.path / "latin.txt").write_bytes(b"caf\xe9\r\nno end")
    (repository.path / "link").symlink_to("run.sh")
    files = {
        "new é name.md": long.replace("line 7", "LINE 7"),
        "uv.lock": "c\nd\n",
        "d/in": "g\n",
        "empty": "",
    }
    new = repository.commit(files)
    patch, nothing = Patch(repository.path, old, new), Patch(repository.path, new, new)

    assert tree(repository, patch.commit_with(patch.parts)) == tree(repository, new)
    assert tree(repository, patch.taken_out(patch.parts, nothing)) == tree(repository, old)
    edits = [patch.edit_of(part, nothing) for part in patch.parts]
    assert [(edit.line, edit.remark) for edit in edits if edit.path == "new é name.md"] == [
        (None, "renamed from moved.md"),
        (8, None),
    ]
    assert [edit.remark for edit in edits if edit.path == "uv.lock"] == ["changed as a whole"]


def test_taking_parts_out_is_the_same_as_applying_the_others(repository):
    rng = random.Random(0)

    def text():
        return "".join(
            f"{word} {rng.choice('ab')}\n"
            for word in ["one", "two", "three", "four", "five", "six"]
            if rng.random() < 0.7
        )

    for _ in range(8):
        old, new = (repository.commit({"prompt.md": text()}) for _ in range(2))
        patch = Patch(repository.path, old, new)
        out = [part for part in patch.parts if rng.random() < 0.5]

        without = patch.taken_out(out, Patch(repository.path, new, new))

        others = patch.commit_with([part for part in patch.parts if part not in out])
        assert tree(repository, without) == tree(repository, others)


def test_a_line_that_a_later_commit_changed_cannot_be_taken_out(repository):
    old, new, last = (repository.commit({"p": f"top\n{word}\n"}) for word in ("one", "two", "three"))
    patch = Patch(repository.path, old, new)

    assert patch.taken_out(patch.parts, Patch(repository.path, new, last)) is None
