"""The report in headless Chromium. Every test also fails on a console error or a dialog."""

import re
import shutil
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from urllib.parse import quote

import pytest

import verbspark
from verbspark.cli.main import main
from verbspark.corpus.verbnet import read_members
from verbspark.demo import CLASSES, generate_planted_corpus

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=20_000)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.errors = errors
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="module")
def site(create_run, run, other_run):
    """A run that continues `run`, with every optional page and lists that need pagination."""
    classes = {name: CLASSES[name] for name in CLASSES.keys() - {"speak", "compete"}}
    names = ["".join(letters) for letters in product("abcdefghijk", repeat=2)]
    verbs, nouns = (" ".join(stem + name for name in names) for stem in ("zap", "zapper"))
    classes = dict(sorted(classes.items())) | {"zap": (verbs[:240].strip(), "of", nouns)}
    options = ("--from", run, "--gold", run.parent / "corpus.conllu", "--min-verb-count", 3)
    site = create_run(
        generate_planted_corpus(3000, seed=2, classes=classes), *options, "--allow-shrink"
    )
    verbnet = site.parent / "verbnet"
    verbnet.mkdir()
    for number, (name, (members, _, _)) in enumerate(CLASSES.items(), 1):
        listed = "".join(
            f'<MEMBER name="{verb}" wn="" grouping=""/>' for verb in members.split()[:-1]
        )
        (verbnet / f"{name}-{number}.xml").write_text(
            f'<VNCLASS ID="{name}-{number}"><MEMBERS>{listed}</MEMBERS><SUBCLASSES/></VNCLASS>'
        )
    for arguments in (
        ("words", "build", site.parent / "corpus.conllu", "--out", site),
        ("report", site, "--verbnet", verbnet),
        ("compare", site, other_run, "--report"),
        ("suggest", site, "--verbnet", verbnet, "--report"),
    ):
        assert main([*map(str, arguments), "--master", "none"]) == 0
    return site


def submit_search(page, text):
    page.locator("#query").fill(text)
    page.keyboard.press("Enter")


def open_route(page, run, *segments):
    route = "/".join(quote(segment, safe="") for segment in segments)
    page.goto(f"{run.as_uri()}/report/index.html#/{route}")


def test_search_open_a_verb_follow_its_class_and_go_back(page, run, lexicon):
    sense, requests = lexicon["compose"].senses[0], []
    page.on("request", lambda request: requests.append(request.url))
    open_route(page, run)
    page.get_by_role("combobox").press_sequentially("compo")
    page.get_by_role("option").filter(has_text="compose").first.click()
    expect(page.locator("h1")).to_have_text("compose")
    card = page.locator("article").first
    expect(card.locator("h2")).to_have_text(sense.label)
    expect(card.locator(".examples p").first).to_have_text(sense.examples[0].text)
    card.get_by_role("link", name=sense.verb_class, exact=True).click()
    expect(page.locator(".metadata b")).to_have_text(sense.verb_class)
    expect(page.locator(".members")).to_contain_text(sense.label)
    page.go_back()
    expect(page.locator("h1")).to_have_text("compose")
    page.reload()
    expect(page.locator("h1")).to_have_text("compose")
    assert all(url.startswith(run.as_uri()) for url in requests)


def test_keyboard_search_opens_a_filler_a_class_and_a_verb_pair(page, run, lexicon):
    def type_query(text, expected_title, *keys):
        page.keyboard.type(text)
        for key in keys:
            expect(page.get_by_role("option").last).to_be_visible()
            page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(expected_title)

    open_route(page, run)
    type_query("/SOUP", "soup")
    expect(page.locator(".slot")).to_contain_text("eat.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("article.selected")).to_contain_text("soup")
    name = lexicon.classes[0]
    type_query(f"/{name}", lexicon.verb_class(name).label.partition(" + ")[0])
    type_query("/ba", "ba", "ArrowUp")
    expect(page.locator(".results")).to_contain_text("bakery")
    open_route(page, run, "pair", "run")
    page.get_by_label("Second verb").focus()
    type_query("walk", "run and walk")
    expect(page.locator(".slot b").first).to_be_visible()


def test_special_characters_are_rendered_as_text(page, special_character_run):
    lexicon = verbspark.load(special_character_run)
    assert {"<script>alert(1)</script>", "走る", "__proto__"} <= set(lexicon)
    open_route(page, special_character_run)
    for verb in lexicon:
        page.get_by_role("combobox").fill(verb)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(verb)
        example = lexicon[verb].senses[0].examples[0]
        paragraph = page.locator(".examples p").first
        assert paragraph.text_content() == example.text
        assert paragraph.locator("mark").text_content() == verb
        expected_arguments = [example.text[span.start : span.end] for span in example.args]
        assert paragraph.locator(".argument").all_text_contents() == expected_arguments
    markup = "</script><img/src=x/onerror=alert(1)>"
    for page_type in ("word", "verb", "search"):
        open_route(page, special_character_run, page_type, markup)
        expect(page.locator(".page-type")).to_have_text(
            "not found" if page_type == "verb" else page_type
        )
        expect(page.locator("h1")).to_have_text(markup)
        assert page.locator("main img, main script").count() == 0


def test_every_page_has_a_route_and_fits_a_narrow_viewport(page, site):
    expected_texts = {
        (): "one sense and one class per verb",
        ("verbs",): "rehearse",
        ("verbs", "w"): "Verbs in w",
        ("verb", "run", "run.2"): "run + object",
        ("classes",): "Classes",
        ("class", verbspark.load(site)["eat"].senses[0].verb_class): "eat-4",
        ("word", "soup"): "Similar words",
        ("pair", "eat", "cook"): "cook + object",
        ("corpora",): "object: furlong",
        ("changes",): "Since the run before",
        ("word", "zapperaa"): "Senses that take it",
        ("word", "station"): "to ~",
        ("suggestions",): "Suggestions for VerbNet",
        ("edits",): "0 pending",
        ("verb",): "by count",
        ("word",): "Type a verb",
        ("class",): "Classes",
        ("unknown",): "no such page",
    }
    page.set_viewport_size({"width": 360, "height": 700})
    for segments, text in expected_texts.items():
        open_route(page, site, *segments)
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main")).not_to_contain_text(re.compile("prep_|dobj:|-of:|undefined"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, segments


def test_the_report_works_from_a_server_that_declares_another_charset(page, special_character_run):
    class Latin1Handler(SimpleHTTPRequestHandler):
        def guess_type(self, path):
            return f"{super().guess_type(path)}; charset=iso-8859-1"

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Latin1Handler, directory=special_character_run)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/report/#/verb/{quote('走る')}")
        expect(page.locator("mark").first).to_have_text("走る")
        expect(page).to_have_title("走る · verbspark")
        server.shutdown()


@pytest.mark.parametrize("segments", [("word", "woman"), ("changes",), ("search", "zap")])
def test_back_restores_expanded_lists_and_the_scroll_position(page, site, segments):
    open_route(page, site, *segments)
    page.locator(".show-more:visible").first.click()
    link = page.locator("main .paginated a").last
    link.focus()
    text, offset = page.locator("main").inner_text(), page.evaluate("scrollY")
    assert offset > 300

    def expect_same_view():
        expect(link).to_be_focused()
        assert (page.locator("main").inner_text(), page.evaluate("scrollY")) == (text, offset)

    page.reload()
    expect_same_view()
    page.keyboard.press("Enter")
    expect(page.locator("main")).not_to_have_text(text, use_inner_text=True)
    page.go_back()
    expect_same_view()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_search_box_does_not_scroll_the_page(page, site, width):
    page.set_viewport_size({"width": width, "height": 500})
    open_route(page, site, "search", "zap")
    page.locator(".results a").nth(60).scroll_into_view_if_needed()
    offset = page.evaluate("scrollY")
    page.keyboard.type("/zap")
    expect(page.get_by_role("option").first).to_be_in_viewport()
    page.keyboard.press("ArrowUp")
    expect(page.get_by_role("option").last).to_be_in_viewport()
    assert page.evaluate("scrollY") == offset > 1000


def test_focus_follows_a_chosen_sense_each_time(page, site):
    page.set_viewport_size({"width": 1280, "height": 400})
    open_route(page, site, "verb", "run")
    for _ in range(2):
        page.evaluate("scrollTo(0, 0)")
        page.locator("aside nav a").last.press("Enter")
        expect(page.locator("article").last).to_be_focused()
        expect(page.locator("article h2").last).to_be_in_viewport()


def test_lists_are_complete_and_counts_agree(page, site):
    lexicon = verbspark.load(site)
    open_route(page, site, "word", "woman")
    page.locator(".show-more:visible").click()
    assert page.locator(".slot li").count() == len(lexicon.uses("woman")) > 40
    open_route(page, site, "search", "zap")
    page.locator(".show-more:visible").click()
    results = page.locator(".results li").all_text_contents()
    expect(page.locator(".metadata")).to_have_text(f"{len(results)} results")
    assert len(results) > 150

    soup_count = sum(use.count for use in lexicon.uses("soup"))
    page.locator("#query").fill("soup")
    expect(page.get_by_role("option").first).to_have_text(f"soupword · {soup_count}")
    open_route(page, site, "search", "soup")
    expect(page.locator(".results li").first).to_have_text(f"soupword · {soup_count}")


def test_two_verbs_can_be_typed_before_submitting(page, site):
    open_route(page, site, "pair")
    page.get_by_label("First verb").press_sequentially("eat")
    page.keyboard.press("Tab")
    page.keyboard.type("cook\n")
    expect(page.locator("h1")).to_have_text("eat and cook")


def test_the_overview_states_convergence_the_predecessor_and_the_scores(page, site):
    open_route(page, site)
    for text in ("This run continues run", "Adjusted mutual information", "different verbs"):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main")).to_contain_text(re.compile("Training (has not )?converged"))


def test_the_changes_have_labels_and_a_vanished_sense_is_explained(page, site, lexicon):
    open_route(page, site, "changes")
    expect(page.locator("th").nth(2)).to_have_text("instances before")
    for verb, word in (("talk", "with"), ("play", "game")):
        sense = next(s for s in lexicon[verb].senses if word in str((s.frames, s.slots)))
        open_route(page, site, "changes")
        row = page.locator("section", has_text="vanished").locator("tr", has_text=sense.sense)
        expect(row).to_contain_text(sense.label)
        row.get_by_role("link").first.click()
        expect(page.locator(".notice")).to_contain_text(f"{sense.label}) has vanished")


def test_a_similar_verb_opens_a_verb_page(page, site):
    open_route(page, site, "verb", "eat")
    link = page.locator(".similar a").first
    verb = link.text_content()
    link.click()
    expect(page.locator("h1")).to_have_text(verb)
    expect(page.locator(".page-type")).to_have_text("verb")


@pytest.mark.parametrize(("name", "content"), [("overview", None), ("verbs-0", 'receive("ver')])
def test_a_missing_or_truncated_data_file_is_reported(page, run, tmp_path, name, content):
    path = shutil.copytree(run / "report", tmp_path / "report") / "data" / f"{name}.js"
    original = path.read_bytes()
    path.write_text(content) if content else path.unlink()
    open_route(page, tmp_path, "verb", "eat")
    message = f"data/{name}.js is missing or damaged"
    expect(page.locator("main")).to_contain_text(message)
    page.locator("#query").fill("eat.")
    expect(page.locator("#query-options")).to_contain_text(message)
    path.write_bytes(original)
    page.get_by_role("link", name="Try again").press("Enter")
    expect(page.locator("h1")).to_have_text("eat")
    page.errors.clear()  # the browser logs each failed load


def test_look_up_agrees_with_the_terminal(page, inflected_run):
    lexicon = verbspark.load(inflected_run)
    open_route(page, inflected_run)
    for text in ("Ran", "Taking", "went", "give up", "found", "gave up", "run.1", "ging aus"):
        submit_search(page, text)
        expect(page.locator("h1")).to_have_text(lexicon.look_up(text).verb)
        assert page.locator(".selected").count() == ("." in text)
    open_route(page, inflected_run, "verb", "found")
    expect(page.locator(".metadata")).to_contain_text("see also find")
    open_route(page, inflected_run, "verbs", "g")
    page.get_by_role("link", name="give up").click()
    expect(page.locator(".metadata")).to_contain_text("24 instances")


def test_a_filler_leads_to_its_lines_unless_the_report_has_no_text(page, cli, sampled_run):
    assert cli("report", sampled_run, "--lines", 4, "--master", "none").status == 0
    open_route(page, sampled_run)
    expect(page.locator("main")).to_contain_text("counts are estimates")
    open_route(page, sampled_run, "verb", "eat")
    page.locator("article").first.get_by_role("link", name="soup", exact=True).click()
    expect(page.locator("h1")).to_have_text("eat + object: soup")
    expect(page.locator("main")).to_contain_text("Only a sample")
    page.get_by_role("link", name="source").click()
    expect(page.locator(".note b")).to_have_text("source")
    expected = verbspark.load(sampled_run).concordance("eat.1", filler="soup", sort="corpus").lines
    sources = [f"{line['source']}, {line['sentence']}" for line in expected.to_pylist()]
    listed = page.locator(".lines cite").all_text_contents()
    assert len(listed) >= min(4, len(sources)) > 0
    assert listed == [source for source in sources if source in listed]

    assert cli("report", sampled_run, "--examples", 0, "--master", "none").status == 0
    open_route(page, sampled_run, "verb", "eat")
    page.reload()
    page.locator("article").first.get_by_role("link", name="soup", exact=True).click()
    expect(page.locator(".page-type")).to_have_text("word")


def submit_dialog(page, container, button_name, texts=(), choices=()):
    """Open a dialog, fill the fields `texts` by label, check the labels `choices`, and save."""
    container.get_by_role("button", name=button_name).first.click()
    dialog = page.get_by_role("dialog")
    for label, text in dict(texts).items():
        dialog.get_by_label(label).first.fill(text)
    for label in choices:
        dialog.get_by_label(label).locator("visible=true").first.check()
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_have_count(0)


def download_edits(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").press("Enter")
    download.value.save_as(path)
    return tomllib.loads(path.read_text("utf-8"))


def test_edits_made_in_the_report_are_downloaded_applied_and_shown(page, cli, site, tmp_path):
    lexicon, name = verbspark.load(site), 'eat "wet" food \\ <b>'
    eat, (target, merged, *_) = lexicon["eat"].senses[0], lexicon["run"].senses
    hidden, moved = [e for e in eat.examples if "soup" not in e.text][:2]
    class_ids = [lexicon[verb].senses[0].verb_class for verb in ("sing", "write")]
    main_element = page.locator("main")
    open_route(page, site, "verb", "eat")
    page.get_by_role("button", name="Edit").click()
    submit_dialog(page, main_element, "Split", {"Name": name}, ["soup", "only these fillers"])
    submit_dialog(page, main_element, "Name", {"Name": "consume", "Definition": "to ingest"})
    submit_dialog(page, page.locator("article.new"), "Class", {"A class": "liquids"})
    page.locator(".examples + .show-more").first.click()
    page.locator(".examples li", has_text=hidden.text).get_by_role("button", name="Hide").click()
    submit_dialog(page, page.locator(".examples li", has_text=moved.text), "Move", choices=["wet"])
    open_route(page, site, "verb", "run")
    submit_dialog(page, page.get_by_label(target.sense), "Merge", choices=[merged.sense])
    open_route(page, site, "class", class_ids[0])
    expect(page.locator(".page-type")).to_have_text("class")
    submit_dialog(page, main_element, "Merge", {"Class to merge": class_ids[1]})
    submit_dialog(page, main_element, "Name", {"Name": "create"})
    open_route(page, site, "verb", "hike")
    page.get_by_role("button", name="Drop verb").click()
    open_route(page, site, "suggestions", "verb")
    cards = [
        page.locator("article", has=page.get_by_role("heading", name=verb, exact=True))
        for verb in ("bake", "sign")
    ]
    expect(page.locator(".page-type")).to_have_text("queue")
    page.locator(".show-more").click()
    cards[0].get_by_role("button", name="Accept in eat-4").click()
    cards[1].get_by_role("button", name="Reject").click()
    page.reload()
    expect(cards[0]).to_contain_text("Accepted in eat-4")
    download_edits(page, tmp_path / "edits.toml")

    result = cli("edit", site, tmp_path / "edits.toml", "--out", new_run := tmp_path / "new")
    assert result.status == 0, result.err
    open_route(page, new_run, "verb", "eat")
    expect(page.locator("article h2")).to_have_text(["consume", name])
    old_card, new_card = page.locator("article").all()
    expect(old_card.locator(".definition")).to_have_text("to ingest")
    expect(old_card).not_to_contain_text(re.compile(f"soup|{hidden.text}|{moved.text}"))
    expect(new_card).to_contain_text(re.compile(r"created by a split.*soup.*\(liquids\)"))
    open_route(page, new_run, "verb", "run")
    expect(page.get_by_label(target.sense)).to_contain_text(f" {target.count + merged.count} · ")
    open_route(page, new_run, "class", class_ids[0])
    expect(page.locator("h1")).to_have_text("create")
    expect(page.locator(".members")).to_contain_text("write")
    open_route(page, new_run, "verb", "hike")
    expect(page.locator(".page-type")).to_have_text("not found")
    open_route(page, new_run, "edits")
    expect(page.get_by_role("cell", name="applied", exact=True)).to_have_count(12)

    verbnet = site.parent / "verbnet"
    assert cli("export", new_run, "--verbnet", verbnet, "--out", tmp_path / "verbnet").status == 0
    new_members = set(read_members(tmp_path / "verbnet")) - set(read_members(verbnet))
    assert [(member.verb, member.name) for member in new_members] == [("bake", "eat-4")]
    assert cli("report", new_run, "--examples", 0, "--master", "none").status == 0
    assert not any(b"The " in path.read_bytes() for path in (new_run / "report/data").iterdir())


def test_the_keyboard_edits_undoes_and_redoes_across_a_reload(page, site, tmp_path):
    open_route(page, site, "verb", "eat", "eat.1")
    title = page.locator("article h2").first
    label = title.text_content()
    page.keyboard.press("e")
    name_button = page.get_by_role("button", name="Name").first
    expect(name_button).to_be_visible()
    for key in ("Tab", "Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("alert")).to_have_text("Give a name or a definition.")
    page.keyboard.type("dine/sup\n")
    expect(title).to_have_text("dine/sup")
    expect(name_button).to_be_focused()
    page.reload()
    expect(title).to_have_text("dine/sup")
    page.keyboard.press("Control+z")
    expect(title).to_have_text(label)
    page.keyboard.press("Control+y")
    expect(title).to_have_text("dine/sup")
    edits = download_edits(page, tmp_path / "edits.toml")
    assert edits == {"sense": [{"id": "eat.1", "name": "dine/sup"}]}
