import re

import pytest
from playwright.sync_api import expect

from confprobench_hf import api
from confprobench_hf.dataset import DatasetFolder
from tests.support.made_up import png
from tests.support.predictions import score_table, step_table

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


def open_tab(page, served, name):
    page.goto(served.local_url)
    page.get_by_role("tab", name=name).click()


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, place, path):
    page.locator(f"{place} input[type=file]").set_input_files(path)
    expect(page.locator(f"{place} a[download]")).to_be_visible()


def test_browse_and_leaderboard(page, served, markup):
    open_tab(page, served, "Browse")
    view = page.locator("#browse")
    expect(view.locator(".question")).to_have_text(markup)
    expect(view.locator("del")).to_have_text("start")
    expect(view.locator("ins")).to_have_text("begin")
    click(page, "Next")
    expect(view).to_contain_text("wrong: numerical calculation")
    page.get_by_role("radio", name="image").check()
    expect(view.locator("img")).to_have_count(2)
    page.get_by_label("Row id").fill(markup[:40])
    page.get_by_label("Row id").press("Enter")
    expect(view).to_contain_text("No row has the id '<img src=x")

    page.get_by_role("tab", name="Leaderboard").click()
    names = page.locator("#leaderboard table").first.locator("td:first-child")
    expect(names).to_contain_text(["<i id=planted>good", "guessing", "Constant judge"])


def test_review_decisions_survive_a_reload_and_can_be_applied(page, served, tmp_path):
    open_tab(page, served, "Review")
    view, wording = page.locator("#review"), page.get_by_role("textbox", name="Variant")
    expect(view).to_contain_text("Row 1 of 3")
    click(page, "Reject")
    expect(view).to_contain_text("Row 2 of 3, change 1")
    wording.fill("We proceed with the apples that are there: 9.")
    click(page, "Accept")
    expect(view).to_contain_text("The edit is refused")
    wording.fill("We proceed with the apples that are there: 1.")
    click(page, "Accept")
    expect(view).to_contain_text("2 decided")
    click(page, "Accept")
    expect(view.locator("img")).to_have_count(2)

    open_tab(page, served, "Review")
    expect(view).to_contain_text("3 decided")
    click(page, "Export the decisions")
    with page.expect_download() as download:
        page.locator("#decisions a[download]").click()
    done = api.review(served.dataset, apply=download.value.path(), out=tmp_path / "reviewed")
    assert [done["review"][name] for name in ("accepted", "edited", "rejected")] == [1, 1, 1]
    reviewed = DatasetFolder.open(tmp_path / "reviewed")
    assert "synonym" not in reviewed.variants("000")
    assert reviewed.variants("001")["synonym"].steps[0].startswith("We proceed")


def test_uploads_give_the_report_or_one_message(page, served, tmp_path, markup):
    steps = step_table(20, configs=("original", "synonym")).assign(subject=markup)
    steps.to_csv(tmp_path / "steps.csv", index=False)
    steps.assign(p_correct=-2).to_csv(tmp_path / "bad.csv", index=False)
    scores = score_table(configs=("original",)).filter(regex="logprob|score").rename(columns={"score": "human"})
    scores.to_csv(tmp_path / "scores.csv", index=False)
    report = page.frame_locator("#report iframe").locator("body")

    open_tab(page, served, "Report")
    upload(page, "#predictions", tmp_path / "bad.csv")
    click(page, "Make the report")
    expect(page.locator("#report [role=alert]")).to_have_text(re.compile(r"^bad\.csv, row 2, column p_correct"))

    page.locator("#predictions").get_by_label("Clear").click()
    upload(page, "#predictions", tmp_path / "steps.csv")
    click(page, "Make the report")
    expect(report).to_contain_text(f"{100 * api.score(steps, draws=0)['metrics']['css']['value']:.1f}")
    report.get_by_role("link", name="Robustness").click()
    expect(report.get_by_role("heading", name="Robustness", exact=True)).to_be_in_viewport()
    with page.expect_download() as download:
        page.locator("#report-file a[download]").click()
    assert str(served.dataset.parent) not in download.value.path().read_text()

    page.locator("#predictions").get_by_label("Clear").click()
    upload(page, "#predictions", tmp_path / "scores.csv")
    page.get_by_text("Options, if a message asks for one").click()
    page.get_by_label("--column").fill("score=human")
    click(page, "Make the report")
    expect(report).to_contain_text("RSG")


@pytest.mark.hub
def test_the_real_model_judges_a_visitors_problem(page, served, tmp_path, markup):
    (tmp_path / "plot.png").write_bytes(png("teal"))
    open_tab(page, served, "Try a judge")
    steps = f"First, we need to find the area, because the question asks for it.\n{markup}"
    page.get_by_label("Solution, one step a line").fill(steps)
    upload(page, "#live-images", tmp_path / "plot.png")
    click(page, "Judge it")
    view = page.locator("#live")
    expect(view).to_contain_text("Done.", timeout=600_000)
    expect(view.locator("th")).to_contain_text(["Step", "Original", "Synonym", "Syntactic", "Image"])
    expect(view.locator("td.text").last).to_contain_text(markup)
    found = [float(text) for text in view.locator("td.probability b").all_inner_texts()]
    assert len(found) == 8
    assert all(0 < p < 1 for p in found)
    assert len(set(found[:4])) > 1
