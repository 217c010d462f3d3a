import json
from collections import Counter

import datasets
import pytest
from PIL import Image

from tellmore.corpus import Fetching, build_corpus
from tellmore.runtime.errors import InputError

PARAGRAPH = " ".join(["Ōtaki"] * 20)
FAST = Fetching(rate=1000)


def figure(src="a.png", alt="Boats at a quay", caption="Bergen in 1920", after=f"<p>{PARAGRAPH}</p>"):
    alt = "" if alt is None else f' alt="{alt}"'
    return f'<figure><img src="{src}"{alt}><figcaption>{caption}</figcaption></figure>{after}'


def records(folder):
    return json.loads((folder / "wiki_split.json").read_text(encoding="utf-8"))["images"]


def test_each_rule_drops_its_image_and_is_counted(cli, site, png, tmp_path):
    page = [
        "<title>Bergen</title><nav><img src=logo.png alt=Home></nav><img src=flag.png width=20>",
        figure(alt="Båter ved kai[2]", caption="Bergen<sup class=reference>[a]</sup> i 1920.[13]"),
        "<figure><video src=a.webm></video><figcaption>A film</figcaption></figure>",
        *(figure(caption=caption) for caption in ("", "[1]", "No")),
        *(figure(alt=alt) for alt in (None, "", "Refer to caption.", "Alt text", "image.png")),
        figure(src="absent.png"),
        figure(after=f"<p>{PARAGRAPH[6:]} .</p><h2>Next</h2><p>{PARAGRAPH}</p>"),
    ]
    done = cli("corpus", "build", site({"a.html": "".join(page), "a.png": png()}), "--out", tmp_path / "c", "--json")
    report = json.loads(done.stdout)
    assert {rule: count for rule, count in report["dropped"].items() if count} == {
        "video": 1,
        "no caption": 2,
        "no alt text": 2,
        "caption or alt text under 3 characters": 1,
        "alt text points to the caption": 1,
        "alt text is a filler": 1,
        "alt text is the file name": 1,
        "no following paragraph of 20 words": 1,
        "image missing or unreadable": 1,
    }
    counts = {"images": 12, "with_caption": 11, "with_alt": 9, "with_both": 8, "kept": 1, "incidental": 2}
    stored = json.loads((tmp_path / "c" / "articles.json").read_text())
    assert stored["articles"] == [{"article_id": "Bergen", "source": "a.html", **counts}]
    [row] = records(tmp_path / "c")
    assert row["description"]["raw"] == "Båter ved kai"
    assert row["caption"] == {"raw": "Bergen i 1920.", "tokens": ["Bergen", "i", "1920", "."]}
    assert (row["context"]["raw"], row["orig_filename"], row["license"]) == (PARAGRAPH, "a.png", None)
    assert Image.open(tmp_path / "c" / "resized" / row["filename"]).size == (256, 256)


def test_short_paragraphs_are_passed_over_and_unspaced_scripts_have_words(site, tmp_path):
    text = "東京は日本の首都です。" * 5
    build_corpus(site({"a.html": figure(after=f"<p>Short.</p><p>{text}</p>")}), tmp_path / "c", images=False)
    assert [row["context"]["raw"] for row in records(tmp_path / "c")] == [text]


def test_a_figure_s_licence_is_recorded_and_the_page_s_is_not_taken_for_it(site, tmp_path):
    url = "https://creativecommons.org/licenses/by-sa/4.0/"
    page = f'<link rel=license href="{url}">' + figure(caption=f'By <a rel=author>Musée</a>, <a href="{url}">terms</a>')
    build_corpus(site({"a.html": page + figure()}), tmp_path / "c", images=False)
    first, second = records(tmp_path / "c")
    assert first["license"] == {"name": "CC BY-SA 4.0", "url": url, "author": "Musée"}
    assert (second["license"], second["source"]["text_license"]) == (None, url)


def test_the_split_keeps_articles_whole_and_repeats_in_train_and_the_corpus_loads(site, png, tmp_path):
    files = {f"{page}-{n}.png": png(2 * page + n) for page in range(20) for n in range(2)}
    files |= {f"{page}.html": figure(f"{page}-0.png") + figure(f"{page}-1.png") for page in range(20)}
    for page in range(0, 12, 2):
        files[f"{page}-0.png"] = files[f"{page + 1}-0.png"]
    files["12.html"] = figure("12-0.png", alt="Bergen in 1920.") + figure("12-1.png")
    folder, out = site(files), tmp_path / "c"
    assert build_corpus(folder, out, size=32).bound_to_train == 26
    splits = {(row["article_id"], row["split"]) for row in records(out)}
    assert Counter(split for _, split in splits) == {"train": 16, "val": 2, "test": 2}
    assert {(f"{page}.html", "train") for page in range(13)} <= splits

    data = datasets.load_dataset("concadia", data_dir=str(out), cache_dir=str(tmp_path / "cache"))
    assert {split: len(rows) for split, rows in data.items()} == {"train": 32, "validation": 4, "test": 4}
    assert data["test"][0]["image"].size == (32, 32)

    build_corpus(sorted(folder.glob("*.html"), reverse=True), out, size=32)
    assert {(row["article_id"], row["split"]) for row in records(out)} == splits


def test_an_edited_corpus_is_not_replaced_unasked(site, tmp_path):
    folder, out = site({"a.html": figure()}), tmp_path / "c"
    build_corpus(folder, out, images=False)
    (out / "wiki_split.json").write_text('{"images": []}')
    with pytest.raises(InputError, match="was edited"):
        build_corpus(folder, out, images=False)
    assert build_corpus(folder, out, images=False, overwrite=True).kept == 1
    (out / "articles.json").write_text('{"format": 2, "records_digest": "0"}')
    with pytest.raises(InputError, match=r"its format is 2.*--overwrite"):
        build_corpus(folder, out, images=False)


@pytest.mark.parametrize(
    "articles", [None, 7, ["a"], [{}], [{"article_id": []}], [{"article_id": 1}, {"article_id": ""}]]
)
def test_overwrite_replaces_counts_of_any_shape(articles, site, tmp_path):
    folder, counts = site({"a.html": figure()}), tmp_path / "articles.json"
    counts.write_text(json.dumps({"records_digest": "0", "articles": articles}))
    build_corpus(folder, tmp_path, images=False, overwrite=True)
    assert [article["kept"] for article in json.loads(counts.read_text())["articles"]] == [1]


def test_wikipedia_s_old_and_new_markup(real_data, tmp_path):
    pages = [real_data(f"formats/wikipedia_{name}.html") for name in ("old_thumb_New_Zealand", "new_figure_Microsoft")]
    old, new = build_corpus(pages, tmp_path, images=False).articles
    assert (old.article_id, old.kept, new.article_id, new.with_caption) == ("New Zealand", 28, "Microsoft", 24)
    rows = records(tmp_path)
    assert rows[1]["caption"]["raw"].startswith("The Māori people are")
    assert not [row for row in rows if "[" in row["caption"]["raw"] + row["context"]["raw"]]


@pytest.fixture
def wiki(server, png):
    """`action=parse` and `prop=imageinfo`, as MediaWiki's API help describes them for `formatversion=2`."""

    def thumbnail(name, repository="commons"):
        path = f"/wikipedia/{repository}/thumb/a/ab/{name}/250px-{name}"
        server.routes[path] = png(name)
        return f"//127.0.0.1:{server.server_port}{path}"

    articles = {
        "Bergen": figure(thumbnail("Old_quay.png")) + figure(thumbnail("Poster.png", "en")),
        "AT&T Ø": figure(thumbnail("Caf%C3%A9.png")),
    }
    metadata = {"LicenseShortName": {"value": "CC BY 4.0"}, "Artist": {"value": '<a href="/wiki/User:A">Musée</a>'}}

    def api(handler):
        query = handler.query
        assert (query["format"], query["formatversion"]) == ("json", "2")
        if server.interruptions and (interruption := server.interruptions.pop(0)):
            return handler.reply(*interruption)
        if query["action"] == "query":
            info = {
                "missing": True,
                "known": True,
                "imagerepository": "shared",
                "imageinfo": [{"extmetadata": metadata}],
            }
            pages = [{"ns": 6, "title": title.replace("_", " "), **info} for title in query["titles"].split("|")]
            return handler.reply({"batchcomplete": True, "query": {"pages": pages}})
        title = "Bergen" if query["page"] == "Bjørgvin" and "redirects" in query else query["page"]
        if title not in articles:
            return handler.reply({"error": {"code": "missingtitle", "info": "No such page."}})
        return handler.reply({"parse": {"title": title, "pageid": 1, "revid": 7, "text": articles[title]}})

    server.routes["/w/api.php"], server.interruptions, server.api = api, [], f"{server.url}/w/api.php"
    return server


def test_titles_become_a_corpus_with_sources_and_licences(cli, wiki, tmp_path):
    (tmp_path / "titles.txt").write_bytes("\ufeff# towns\r\nBjørgvin\r\n\r\nAT&T_Ø\r\nAbsent\r\n".encode())
    wiki.interruptions = [({"error": {"code": "maxlag", "info": "Lagged."}}, 200, {"Retry-After": 1})]
    options = ["--title", "Bergen", "--titles", tmp_path / "titles.txt", "--api", wiki.api, "--rate", 1000]
    done = cli("corpus", "build", *options, "--out", tmp_path / "c")
    assert done.returncode == 0
    assert "1  dropped: not on Wikimedia Commons" in done.stdout
    assert "'Absent'" in done.stderr
    assert wiki.requests[1].at - wiki.requests[0].at >= 1
    assert not [request for request in wiki.requests if "Poster" in request.path]
    rows = records(tmp_path / "c")
    assert [row["article_id"] for row in rows] == ["Bergen", "AT&T Ø"]
    assert [row["license"] for row in rows] == [{"name": "CC BY 4.0", "url": None, "author": "Musée"}] * 2
    assert (rows[0]["source"]["page"], rows[0]["source"]["revision"]) == (f"{wiki.url}/wiki/Bergen", 7)
    assert rows[0]["orig_filename"] == f"{wiki.url}/wikipedia/commons/thumb/a/ab/Old_quay.png/250px-Old_quay.png"


def test_licences_that_cannot_be_had_cost_only_a_warning(cli, wiki, tmp_path):
    wiki.interruptions = [None, (b"", 400)]
    done = cli("corpus", "build", "--title", "Bergen", "--api", wiki.api, "--rate", 1000, "--out", tmp_path)
    assert "licences in 'Bergen' are not recorded" in done.stderr
    assert [row["license"] for row in records(tmp_path)] == [None]


def test_a_stopped_build_fetches_only_what_it_lacks(wiki, tmp_path):
    def build():
        return build_corpus([], tmp_path, titles=["Bergen", "AT&T Ø"], api=wiki.api, fetching=FAST)

    wiki.interruptions = [None, None, (b"", 429, {"Retry-After": 86400})]
    with pytest.raises(InputError, match="run the same command again"):
        build()
    assert not (tmp_path / "wiki_split.json").exists()
    wiki.requests.clear()
    assert build().kept == 2
    assert len(wiki.requests) == 3  # the second article, its image and its licence
    assert build().kept == 2
    assert len(wiki.requests) == 3


def test_an_image_that_could_not_be_fetched_is_tried_in_the_next_run(server, site, png, tmp_path):
    folder = site({"a.html": figure(f"{server.url}/a.png")})
    server.routes["/a.png"] = lambda handler: handler.reply(b"", 503, {"Retry-After": 0})
    assert build_corpus(folder, tmp_path / "c", fetching=FAST).dropped["image not fetched this time"] == 1
    server.routes["/a.png"] = png()
    assert build_corpus(folder, tmp_path / "c", fetching=FAST).kept == 1


def test_an_address_that_is_not_the_api_is_named(server, tmp_path):
    server.routes["/wiki"] = b"<html>"
    with pytest.raises(InputError, match="not an answer of MediaWiki"):
        build_corpus([], tmp_path, titles="Bergen", api=f"{server.url}/wiki")
