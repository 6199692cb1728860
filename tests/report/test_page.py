"""The page in Chromium, offline."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from cds.report.build import build_report
from tests.report.records import (
    answer_first,
    compare_runs,
    create_questions,
    write_label_run,
    write_run,
)

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>bold</b>"
DEMO, MATH = "demo, SmolLM2-135M, k=1/5", "math, SmolLM2-135M, k=5"
MERCURY, TICKETS = "mercury, SmolLM2-135M, k=5", "tickets.csv, SmolLM2-135M, k=3"


def write_math_runs(directory):
    questions = [
        replace(question, question=f"{MARKUP} {question.id}")
        for question in create_questions(50, {"algebra": 20, "geometry": 30})
    ]
    return [
        write_run(
            directory,
            f"dataset=math selector={selector}",
            questions,
            answer_first(count),
            lambda seed, _: {"completion": f"{MARKUP} {seed}", "dropped": ["shown11"]},
        )
        for selector, count in {"uniform": 10, "kate": 30, "cds": 25}.items()
    ]


def write_mercury_run(directory, selector, count):
    def get_score(_, index):
        return {"pass": float(index < count), "beyond": 0.5 * (index < count)}

    def get_fields(_, index):
        error = None if index < count else "NameError: name 'x' is not defined"
        return {"completion": "return x", "failure": error and "exception", "error": error}

    overrides = f"dataset=mercury selector={selector}"
    return write_run(directory, overrides, create_questions(4), get_score, get_fields)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    runs = write_math_runs(directory)
    runs += [
        write_mercury_run(directory, *item) for item in {"uniform": 3, "kate": 2, "cds": 1}.items()
    ]
    runs.append(write_label_run(directory, "selector=kate", "ab", ["bba", "bbb"], "bb"))
    for overrides in ("k=1", "k=5", "selector=hardest measurer=complexity order=easy_to_hard"):
        runs.append(write_run(directory, overrides, create_questions(9), answer_first(3)))
    paths, _ = build_report(compare_runs(runs), [MARKUP]).write_files(directory / "report")
    return paths["index.html"].as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, url):
    page, errors = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.startswith("http") and errors.append(request))
    page.goto(url)
    expect_count(page, "1–20 of 27")
    yield page
    page.close()
    assert errors == []


def select_options(page, **labels):
    for name, label in labels.items():
        page.select_option(f"[name={name}]", label=label)


def expect_count(page, text):
    expect(page.locator(".count")).to_have_text([text, text], timeout=30_000)


def read_selection(page):
    return [page.input_value(f"[name={name}]") for name in ("runs", "a", "b")]


def find_overflowing(page, selector):
    """Returns the text of the elements that extend past the viewport."""
    return page.locator(selector).evaluate_all(
        "elements => elements.filter(element => element.getBoundingClientRect().right > innerWidth)"
        ".map(element => element.textContent)"
    )


def test_the_page_opens_with_the_answers(page):
    answer = page.locator(".answer", has_text=MATH)
    expect(answer).to_be_in_viewport()
    assert answer.locator("dd").first.inner_text().startswith("KATE: accuracy 60.00")


def test_filters_over_several_seeds_and_texts_that_look_like_markup(page):
    select_options(page, runs=MATH, a="CDS", b="Uniform", outcome="A right, B wrong")
    expect_count(page, "1–20 of 45")
    select_options(page, subject="geometry", difficulty="2")
    expect_count(page, "1–3 of 3")
    select_options(page, seed="2")
    expect_count(page, "1–1 of 1")
    assert page.inner_text(".question") == f"{MARKUP} 0021"
    assert page.locator("h4").all_inner_texts() == ["A, CDS: right", "B, Uniform: wrong"]
    assert page.locator(".completion").all_inner_texts() == [f"{MARKUP} 2"] * 2
    assert page.locator(".side").first.locator("> * > .caption, > .caption").all_inner_texts() == [
        "Demonstrations (5)",
        "Dropped to fit the context (1)",
        "Model's answer",
    ]
    assert "question shown11" in page.inner_text(".dropped summary")
    assert (page.title(), page.locator("b").count()) == ("cds report", 0)


def test_an_open_demonstration_shows_its_question_once_and_its_label(page):
    select_options(page, runs=TICKETS)
    expect_count(page, "1–6 of 6")
    page.locator(".side summary").first.click()
    lines = page.inner_text(".side details[open]").split("\n")
    assert list(filter(None, lines)) == ["b0", "example b0", "Answer", "b"]


def test_a_reload_or_a_shared_link_restores_the_view(page, browser):
    select_options(page, runs=MATH, a="Uniform", b="CDS", outcome="B right, A wrong")
    page.click("#bottom-pager .next")
    expect_count(page, "21–40 of 45")
    expect(page.locator("#top-pager")).to_be_in_viewport()
    page.click("nav a[href='#scores']")
    expect(page.locator("#scores h2")).to_be_in_viewport()
    shared = browser.new_page()
    shared.goto(page.url)
    page.reload()
    for view in (page, shared):
        expect_count(view, "21–40 of 45")
        assert read_selection(view) == [MATH, "Uniform", "CDS"]
    shared.close()


def test_a_question_has_a_link(page):
    select_options(page, runs=MATH, a="Uniform")
    page.locator(".permalink", has_text="0004").first.click()
    page.reload()
    expect_count(page, "1–3 of 3")
    assert page.locator(".permalink").all_inner_texts() == ["0004"] * 3
    expect(page.locator("article").first).to_be_in_viewport()
    page.click("#all-questions")
    expect_count(page, "1–20 of 150")


def test_back_restores_the_list(page):
    select_options(page, runs=MATH)
    expect_count(page, "1–20 of 150")
    page.goto("about:blank")
    page.go_back()
    expect_count(page, "1–20 of 150")


def test_switching_runs_keeps_a_and_b_where_they_exist(page):
    select_options(page, runs=MATH, a="CDS", b="KATE")
    for runs, count in ((TICKETS, "1–6 of 6"), (MERCURY, "1–12 of 12")):
        select_options(page, runs=runs)
        expect_count(page, count)
    assert read_selection(page) == [MERCURY, "CDS", "KATE"]


def test_a_mercury_run_shows_its_error(page):
    select_options(page, runs=MERCURY, a="Uniform", b="CDS", outcome="A right, B wrong")
    expect_count(page, "1–6 of 6")
    facts = page.locator("article").first.locator(".side > .facts").all_inner_texts()
    assert facts == [
        "seed 0 · pass 100.0",
        "seed 0 · pass 0.0 · NameError: name 'x' is not defined",
    ]


@pytest.mark.parametrize("width", [1366, 390])
def test_every_cell_and_verdict_is_visible_without_scrolling_sideways(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert find_overflowing(page, "td, th, dd, h4, select, .side, pre") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#scores [data-column='Unparsed answers']").first).to_be_visible()
    row = page.locator("#comparisons tr", has_text="CDS vs Uniform").first
    row.scroll_into_view_if_needed()
    for column in ("Pair", "Difference", "Verdict"):
        expect(row.locator(f"[data-column={column}]")).to_be_in_viewport()


def test_the_curve_over_k_has_a_heading_and_a_link(page):
    page.get_by_role("link", name="Score by number of demonstrations").click()
    expect(page.locator("#over_k h2")).to_be_in_viewport()
    assert page.locator("#over_k img").evaluate("image => image.naturalWidth") > 0
