from tests.support.browser import chromium, serving, sticks_out, watched_page
from tests.support.runs import fill, run_spans


def test_a_change_point_opens_its_comparison(tmp_path):
    def batch(day):
        return [
            span
            for repeat in range(6)
            for span in run_spans(
                f"night-{day}", at=day * 86_400 + repeat, root={"agentdiff.passed": day < 4}
            )
        ]

    store = fill(tmp_path / "store", *map(batch, range(8)))

    with serving(store.location) as site, chromium() as browser, watched_page(browser) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(site)
        page.get_by_role("link", name="See them over time").click()
        mark = page.locator("svg").get_by_role("link", name="pass rate fell")
        mark.wait_for()
        assert not sticks_out(page)
        mark.click()

        assert "The pass rate fell" in page.locator(".verdict").inner_text()
        assert "base=night-3&head=night-4" in page.url
