import html
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from agentdiff.diff.report import DiffLine, Edit
from agentdiff.model.text import one_line
from agentdiff.report import render
from agentdiff.report.markdown.escape import escape
from tests.support.comparisons import HOSTILE, careless, changed, hostile, sprawling

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_TAGS = {"h2", "blockquote", "p", "strong", "code", "ul", "li", "br", "sub", "details", "summary"}
OWN_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
SYNTAX = st.lists(st.sampled_from([*"\\`*_[]()<>!#|~$&@:-+=.1a \n", "é", "&lt;", "www."])).map("".join)


def test_one_changed_line_makes_a_short_comment_that_leads_with_its_cause():
    text = render(careless()[0], "markdown", show_values=True)
    opening = text.partition("<details>")[0]
    assert "**1. Skips check_eligibility** · 10 of the 10 new failures" in opening
    assert "`+` Refund at once." in opening and "B-5" not in opening
    assert len(opening.encode()) < 1200 and len(text.encode()) < 4000
    assert "Refund at once" not in render(careless()[0], "markdown")


def test_an_edit_is_given_by_file_and_line_with_its_lines_although_values_are_hidden():
    report = careless()[0]
    edit = Edit(path="prompt.md", line=2, lines=(DiffLine(sign="+", text="Refund at once.", public=True),))
    origin = replace(report.causes[0].origins[0], path=edit.path, line=edit.line, edits=(edit,))
    text = render(replace(report, causes=(replace(report.causes[0], origins=(origin,)),)), "markdown")
    assert "another system prompt: `prompt.md:2`\n\n> `+` Refund at once." in text


def test_the_ids_of_findings_are_in_the_open_and_the_rest_is_folded():
    report, _ = changed()
    opening, _, folded = render(report, "markdown").partition("<details>")
    assert all(finding.id in opening for finding in report.findings)
    assert "matched 4 of 4 tasks" in opening and "Calls per run" in folded


def test_a_huge_report_fits_a_comment_and_says_what_it_left_out():
    report, _ = sprawling()
    text = render(report, "markdown", show_values=True)
    assert len(text.encode()) <= 60_000
    assert report.findings[0].id in text and "more, in the JSON report" in text
    assert text.count("<details>") == text.count("</details>")


def test_users_text_makes_no_markup_link_or_mention():
    page = GITHUB.render(render(hostile()[0], "markdown", show_values=True))
    assert set(re.findall(r"<(\w+)", page)) <= OWN_TAGS
    assert "<!--" not in page
    assert not re.search(r"@\w|#\d|GH-\d|www\.|://|:tada:", html.unescape(page))
    assert "octocat" in page


@given(SYNTAX | st.sampled_from(HOSTILE))
def test_escaped_text_reads_as_itself_in_a_cell_and_on_a_line(text):
    cell = re.search("<td>(.*?)</td>", GITHUB.render(f"| a | b |\n| - | - |\n| {escape(text)} | z |"))[1]
    line = GITHUB.render(escape(text)).strip().removeprefix("<p>").removesuffix("</p>")
    for shown in (cell, line):
        assert "<" not in shown
        # Markdown has no way to write the character U+FFFF.
        assert html.unescape(shown.replace("\uffff", "")).replace("\u200b", "") == one_line(text).replace(
            "\uffff", ""
        )


def test_a_tools_name_can_still_be_searched_for():
    assert escape("issue_refund.amount") == "issue_refund.amount"
