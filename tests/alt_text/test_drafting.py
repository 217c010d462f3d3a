import base64
import json
import multiprocessing
import os
import shutil
import signal
import sys
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from PIL import Image

from tellmore import corpus
from tellmore.corpus import apply_drafts, check_alt_text, draft_alt_text
from tellmore.describing import Candidate, Described, Descriptions
from tellmore.ratings import prepare
from tellmore.ratings.site.database import Database
from tellmore.runtime.errors import InputError

MARKED = "A boat (automatic draft, needs review)"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 2">{}</svg>'


@pytest.fixture
def model(monkeypatch):
    """Stands in for `describe`: it writes `text`, and keeps what it was shown."""
    stand_in = SimpleNamespace(text="A boat", seen=[], meanwhile=lambda: None)

    def describe(images, **_):
        stand_in.meanwhile()
        stand_in.seen += [(Image.open(image.path).copy(), image.caption, image.paragraph) for image in images]
        candidate = Candidate(stand_in.text, "g", -1.0, False, True, None, None)
        return Descriptions([Described(image.path, None, [candidate]) for image in images], {"model": {"name": "x"}})

    monkeypatch.setattr("tellmore.describing.describe", describe)
    return stand_in


def test_drafts_go_into_a_copy_and_a_review_page(cli, model, site, png, tmp_path):
    page = '<figure><img src="a.png"{}><figcaption>Bergen</figcaption></figure>\r\n<p>A port.<img src=a.png alt="">'
    files = {"index.html": page.format(' alt="image"'), "review.html": "<p>Mine", "b/c.md": "![](../a.png)\n" * 2}
    folder, out = site({**files, "a.png": png()}), tmp_path / "out"
    done = cli("alt-text", folder, "--out", out, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0
    assert [(caption, paragraph) for _, caption, paragraph in model.seen] == [("Bergen", "A port."), (None, None)]
    assert [(row["draft"], row["needs_review"]) for row in report["findings"]] == [("A boat", True)] * 3
    assert (out / "index.html").read_bytes() == page.format(f' alt="{MARKED}"').encode()
    assert (out / "b" / "c.md").read_text() == f"![{MARKED}](../a.png)\n" * 2
    assert {name: (folder / name).read_bytes().decode() for name in files} == files
    assert ((out / "review.html").read_text(), report["review"]) == ("<p>Mine", str(out / "_review.html"))
    assert "needs a person's review" in (out / "_review.html").read_text()
    assert [len(check_alt_text(out / "b", unreviewed=asked).findings) for asked in (False, True)] == [0, 2]
    assert {file.name.as_posix() for file in corpus.find_pages(out)} == files.keys()  # without our own review


def test_the_review_page_shows_all_text_as_text(model, site, png, tmp_path):
    model.text = '"><script>alert(1)</script>\n\x00 boats'
    page = '<figure><img src="a.png?<i>"><figcaption>&lt;iframe></figcaption></figure>'
    report = draft_alt_text(site({"<b>.html": page, "a.png": png()}), tmp_path / "fixed.html", mark=False)
    html = report.review.read_text()
    assert report.review == tmp_path / "fixed.review.html"
    assert "&lt;script&gt;alert" in html
    assert not [tag for tag in ("<script>alert", "<iframe", "<b>", "?<i>") if tag in html]
    assert report.findings[0].new_alt == '"><script>alert(1)</script> boats'


def test_a_named_page_s_copy_may_have_its_suffix(model, site, png, tmp_path):
    draft_alt_text(site({"a.php": "<img src=a.png>", "a.png": png()}) / "a.php", tmp_path / "b.php", mark=False)
    assert (tmp_path / "b.php").read_text() == '<img alt="A boat" src=a.png>'


def test_pages_change_in_place_only_on_request_and_keep_their_mode(model, site, png):
    folder = site({"a.md": "![](a.png)", "a.png": png()})
    (folder / "a.md").chmod(0o640)
    for out in (folder, folder / "a.md"):
        with pytest.raises(InputError, match="is one of the pages"):
            draft_alt_text(folder, out, overwrite=True)
    draft_alt_text(folder, folder / "drafts", in_place=True, mark=False)
    assert ((folder / "a.md").read_text(), (folder / "a.md").stat().st_mode & 0o777) == ("![A boat](a.png)", 0o640)
    assert check_alt_text(folder).pages == 1  # not the review


def test_later_runs_keep_the_record_of_what_was_replaced_in_place(model, site, png, tmp_path):
    folder, out = site({"a.md": "![IMG_2041](a.png)", "a.png": png()}), tmp_path / "out"
    reviews = [draft_alt_text(folder, out, in_place=in_place).review.name for in_place in (False, True, True, False)]
    assert reviews == ["review.html", "review.html", "review-2.html", "review-2.html"]
    assert json.loads((out / "review.json").read_text())["findings"][0]["alt"] == "IMG_2041"


def test_nobody_s_edits_are_lost(model, site, png, tmp_path):
    folder, out = site({"a.md": "![](a.png)", "a.png": png()}), tmp_path / "out"
    draft_alt_text(folder, out)
    draft_alt_text(folder, out, mark=False)
    (out / "a.md").write_text("![Corrected](a.png)")
    with pytest.raises(InputError, match=r"a\.md was edited"):
        draft_alt_text(folder, out)
    model.meanwhile = lambda: (folder / "a.md").write_text("Edited ![](a.png)")
    with pytest.raises(InputError, match="changed while"):
        draft_alt_text(folder, out, in_place=True)
    assert [(place / "a.md").read_text() for place in (out, folder)] == ["![Corrected](a.png)", "Edited ![](a.png)"]


def correct(*copies):
    for copy in copies:
        copy.write_text(copy.read_text().replace(MARKED, "A ferry"))


def test_corrected_copies_go_into_the_site_and_undo_no_edit(cli, model, site, png, tmp_path):
    names = ["b/done.md", "edited.md", "gone.md", "marked.md", "refused.md"]
    folder = site({**dict.fromkeys(names, "![](/a.png)"), "plain.md": "Old", "a.png": png()})
    draft_alt_text(folder, out := tmp_path / "out", for_rating=True)
    correct(*(out / name for name in names[:3]))
    site({"edited.md": "New ![](/a.png)", "plain.md": "New"})
    for path in (folder / "gone.md", out / "refused.md"):
        path.unlink()
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    done = cli("alt-text", folder, "--apply", out, "--json")
    after = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert (done.returncode, after) == (1, before | {folder / "b/done.md": b"![A ferry](/a.png)"})
    left = json.loads(done.stdout)["left"]
    assert [row["copy"] for row in left] == [str(out / name) for name in ("edited.md", "gone.md", "marked.md")]
    assert all(word in row["cause"] for row, word in zip(left, ("was edited", "not among", "1 alt text"), strict=True))

    (out / "b/done.md").write_text("![A red ferry](/a.png)")
    assert apply_drafts(folder, out, unreviewed=True).changed == (folder / "marked.md", folder / "b/done.md")
    site({"b/done.md": "Later"})
    again = apply_drafts(folder, out)
    assert (again.changed, [copy.name for copy in again.left]) == ((), ["edited.md", "gone.md"])


def test_only_recorded_copies_are_applied_and_not_to_themselves(cli, model, site, png, tmp_path, monkeypatch):
    folder, out = site({"a.md": "![](a.png)", "a.png": png()}), tmp_path / "out"
    draft_alt_text(folder, out, mark=False)
    for pages, drafts, cause in ((out, out, "is one of the copies"), (folder, folder, "not a folder of drafts")):
        with pytest.raises(InputError, match=cause):
            apply_drafts(pages, drafts)
    assert cli("alt-text", folder, "--apply", out, "--check").returncode == 2

    def stop(*_):
        raise KeyboardInterrupt

    site({"a.md": "New ![](a.png)"})
    monkeypatch.setattr("tellmore.alt_text.output.write_bytes", stop)
    with pytest.raises(KeyboardInterrupt):
        draft_alt_text(folder, out, mark=False)
    with pytest.raises(InputError, match="no record"):
        apply_drafts(folder, out)
    assert (folder / "a.md").read_text() == "New ![](a.png)"


def test_a_check_passes_over_the_copies_but_not_over_a_site_that_has_their_mark(cli, model, site, png, tmp_path):
    folder = site({"public/a.md": "![](a.png)", "public/a.png": png(), "README.md": "Hello"})
    draft_alt_text(folder / "public", folder / "drafts")

    def found():
        findings = check_alt_text(folder, unreviewed=True).findings
        return [finding.file.name.as_posix() for finding in findings]

    assert found() == ["public/a.md"]
    shutil.copytree(folder / "drafts", folder / "public", dirs_exist_ok=True)
    assert found() == ["public/a.md"]
    (folder / "public" / ".tellmore-drafts").write_text('{"format": 1, "written": []}')
    done = cli("alt-text", folder, "--check", "--unreviewed")
    assert (done.returncode, "Remove that file" in done.stderr) == (1, True)
    draft_alt_text(folder / "public", folder / "public", in_place=True, overwrite=True)
    assert found() == ["public/a.md"]


def test_a_page_that_cannot_be_read_keeps_no_other_from_its_drafts(model, site, png, tmp_path):
    report = draft_alt_text(site({"a.md": "![](a.png)", "b.html": b"\0", "a.png": png()}), tmp_path / "out")
    assert (report.patched, len(report.skipped)) == ((tmp_path / "out" / "a.md",), 1)


def test_images_are_found_as_a_server_would_find_them(model, site, png, tmp_path):
    drawing = SVG.format('<rect width="4" height="2" fill="red"/>')
    addresses = [
        "/img/caf%C3%A9%201.png?v=2#x",
        "..\\img\\100%41.png",
        "/served.png",
        "{{ site.baseurl }}/served.png",
        "data:image/png;base64," + base64.b64encode(png(4)).decode(),
        "data:image/svg+xml," + quote(drawing),
    ]
    files = {"img/café 1.png": png(1), "img/100%41.png": png(2), "static/served.png": png(3)}
    files |= {
        "blog/a.html": "".join(f'<img src="{a}">' for a in addresses),
        "b.html": "<base href=/static/><img src=served.png>",
    }
    assert [finding.note for finding in draft_alt_text(site(files), tmp_path / "out").findings] == [None] * 7
    assert model.seen[-1][0].size == (512, 256)
    assert model.seen[-1][0].getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=2)


def test_nothing_outside_the_site_is_read(model, site, png, tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_bytes(png())
    addresses = ["../secret.png", "%2e%2e/secret.png", "/../secret.png", "link.png", secret.as_uri(), secret, "a.svg"]
    inner = f'<image href="{secret}" width="4" height="2"/>'
    nested = base64.b64encode(SVG.format(inner).encode()).decode()
    drawing = SVG.format(f'{inner}<image href="data:image/svg+xml;base64,{nested}" width="4" height="2"/>')
    folder = site({"a.html": "".join(f'<img src="{address}">' for address in addresses), "a.svg": drawing})
    (folder / "link.png").symlink_to(secret)
    findings = draft_alt_text(folder, tmp_path / "out").findings
    assert ["outside the site's folder" in finding.note for finding in findings[:5]] == [True] * 5
    assert [image.getcolors() for image, *_ in model.seen] == [[(512 * 256, (255, 255, 255))]]
    assert draft_alt_text(folder, tmp_path / "out", root=tmp_path).findings[0].draft == "A boat"


def test_remote_images_are_fetched_only_on_request(cli, model, server, site, png, tmp_path):
    server.routes |= {"/a.png": png(), "/large.png": png(size=(80, 80))}
    folder = site({"a.md": f"![]({server.url}/a.png) ![]({server.url}/a.png) ![]({server.url}/large.png)"})
    assert "Give --fetch" in cli("alt-text", folder, "--out", tmp_path / "out").stdout
    assert not server.requests
    done = cli("alt-text", folder, "--out", tmp_path / "out", "--fetch", "--max-megabytes", 0.01)
    assert [request.path for request in server.requests] == ["/a.png", "/large.png"]
    assert done.stdout.count("draft, needs review: A boat") == 2
    assert "larger than 0.01 MB" in done.stdout


def test_an_image_without_a_draft_stays_as_it_was_and_the_note_says_why(model, site, png, tmp_path):
    model.text = "Image."
    causes = {
        "<img src=absent.png>": "not there",
        "<img src=cut.png>": "damaged",
        "<img src=page.png>": "not an image",
        "<img src=dot.png>": "spacer",
        "<img src=a%00.png>": "not a possible file name",
        '<img src="http://[">': "not there",
        "<img>": "no address",
        "<svg role=img></svg>": "aria-label",
        "<img src=a.png>": "no better",
        "<a href=/><img src=a.png alt=Home role=none></a>": 'once role="none" is removed',
    }
    files = {"cut.png": png()[:200], "page.png": "<html>", "dot.png": png(size=(1, 1)), "a.png": png()}
    report = draft_alt_text(site({"a.html": "".join(causes), **files}), tmp_path / "out")
    for finding, cause in zip(report.findings, causes.values(), strict=True):
        assert cause in finding.note
    assert (tmp_path / "out" / "a.html").read_text() == "".join(causes)


def test_a_real_checkpoint_writes_the_draft(rooms, trained, site, tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.features.cache.cache_root", lambda: tmp_path / "cache")
    room = rooms.parent / json.loads(rooms.read_text().splitlines()[0])["image"]
    folder = site({"a.md": "![](a.png)", "a.png": room.read_bytes()})
    [finding] = draft_alt_text(folder, tmp_path / "out", model=str(trained.checkpoint)).findings
    assert len(finding.draft.split()) > 3
    assert corpus.read_page(corpus.find_pages(tmp_path / "out" / "a.md")[0]).images[0].alt == finding.new_alt


def test_drafts_for_rating_open_as_a_rating_study_wherever_their_folder_goes(cli, model, site, png, tmp_path):
    folder = site({"a.html": "<img src=a.png>\n<img src=absent.png> <img src=b.png>", "a.png": png(), "b.png": png(1)})
    assert cli("alt-text", folder, "--out", tmp_path / "out", "--for-rating").returncode == 0
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    with closing(Database(prepare(moved / "review.jsonl", database=tmp_path / "r.sqlite", human="none"))) as study:
        items = sorted(map(tuple, study.rows("SELECT image, system, shown FROM items")))
    assert items == [(f"{folder / 'a.html'}:{place}", "draft", "A boat") for place in ("1:1", "2:22")]


def test_a_file_of_the_user_s_is_in_the_way_only_of_drafts_for_rating(model, site, png, tmp_path):
    folder = site({"a.html": "<img src=a.png>", "a.png": png()})
    (tmp_path / "review.jsonl").write_text("mine")
    assert draft_alt_text(folder, tmp_path).drafts == 1
    with pytest.raises(InputError, match=r"review\.jsonl was edited"):
        draft_alt_text(folder, tmp_path, for_rating=True)
    assert (tmp_path / "review.jsonl").read_text() == "mine"


def test_a_stopped_job_fetches_no_image_again_and_sees_a_changed_file(model, server, site, png, tmp_path):
    def stop():
        raise KeyboardInterrupt

    server.routes["/a.png"], model.meanwhile = png(), stop
    folder = site({"a.html": f"<img src={server.url}/a.png><img src=b.png>", "b.png": png(1)})
    with pytest.raises(KeyboardInterrupt):
        draft_alt_text(folder, tmp_path / "out", fetching=corpus.Fetching())
    model.meanwhile = lambda: None
    site({"b.png": png(1, (9, 9))})
    assert draft_alt_text(folder, tmp_path / "out", fetching=corpus.Fetching()).drafts == 2
    assert (len(server.requests), [image.size for image, *_ in model.seen]) == (1, [(24, 16), (9, 9)])


@pytest.mark.skipif(sys.platform != "linux", reason="it forks after importing torch")
def test_a_run_killed_between_two_pages_is_finished_and_the_old_texts_are_still_on_record(model, site, png, tmp_path):
    folder = site({"a.md": "![photo 1](a.png)", "b.md": "![photo 2](a.png)", "a.png": png()})

    def die_before_the_second_page(event, details):
        if event == "os.rename" and str(details[1]).endswith("b.md"):
            os.kill(os.getpid(), signal.SIGKILL)

    def killed_run():
        sys.addaudithook(die_before_the_second_page)
        draft_alt_text(folder, tmp_path / "out", in_place=True)

    (child := multiprocessing.get_context("fork").Process(target=killed_run)).start()
    child.join()
    assert (child.exitcode, len(list(folder.glob(".b.md.*.tmp")))) == (-signal.SIGKILL, 1)
    assert draft_alt_text(folder, tmp_path / "out", in_place=True).patched == (folder / "b.md",)
    assert [(folder / name).read_text() for name in ("a.md", "b.md")] == [f"![{MARKED}](a.png)"] * 2
    first = json.loads((tmp_path / "out" / "review.json").read_text())
    assert [finding["alt"] for finding in first["findings"]] == ["photo 1", "photo 2"]
    assert not list(folder.glob(".*.tmp"))
