from functools import partial
from types import SimpleNamespace

import httpx2
import pytest

from tellmore.corpus import Fetching, build_corpus
from tellmore.pages.fetching import Fetcher

THUMBNAIL = "//{}.wikimedia.org/wikipedia/commons/thumb/a/ab/Quay.png/{}"
PAGE = '<figure><img src="{}" alt="Boats at a quay"><figcaption>Bergen in 1910</figcaption></figure><p>' + "word " * 20


@pytest.fixture
def web(monkeypatch, png):
    """Answers all requests in this process, on a simulated clock. An address that has `refused` in it gets a 400."""
    state = SimpleNamespace(now=0, urls=[], times=[], refused="nothing")

    def answer(request):
        state.urls.append(url := str(request.url))
        state.times.append(state.now)
        size = (120, 80) if "/120px" in url else (330, 220)
        return httpx2.Response(400 if state.refused in url else 200, content=png(size=size))

    def sleep(seconds):
        state.now += seconds

    monkeypatch.setattr(httpx2, "AsyncClient", partial(httpx2.AsyncClient, transport=httpx2.MockTransport(answer)))
    monkeypatch.setattr("tellmore.pages.fetching.time", SimpleNamespace(monotonic=lambda: state.now, sleep=sleep))
    return state


@pytest.mark.parametrize("host", ["upload", "thumb"])
@pytest.mark.parametrize(
    ("name", "size", "asked"),
    [
        ("120px-Quay.png", 256, "330px-Quay.png"),
        ("120px-Quay.png?utm_source=a/b", 256, "330px-Quay.png?utm_source=a/b"),
        ("120px-50px-Quay.png", 256, "330px-50px-Quay.png"),
        ("lossy-page1-120px-Quay.tif.jpg", 256, "lossy-page1-330px-Quay.tif.jpg"),
        ("120px-Quay.png", 512, "960px-Quay.png"),
    ],
)
def test_a_thumbnail_is_fetched_in_a_served_width_that_covers_the_size(web, site, tmp_path, host, name, size, asked):
    build_corpus(site({"a.html": PAGE.format(THUMBNAIL.format(host, name))}), tmp_path / "corpus", size=size)
    assert web.urls == ["https:" + THUMBNAIL.format(host, asked)]


@pytest.mark.parametrize(("refused", "warned"), [("nothing", False), ("330px", True)])
def test_an_image_that_has_to_be_enlarged_is_named(web, site, tmp_path, caplog, refused, warned):
    web.refused, page = refused, PAGE.format(THUMBNAIL.format("thumb", "120px-Quay.png"))
    assert build_corpus(site({"a.html": page}), tmp_path / "corpus").kept == 1
    assert ("enlarged" in caplog.text) == warned


@pytest.mark.parametrize(
    ("contact", "gap"), [(None, 6), ("Ann", 6), ("ann@example.org", 0.3), ("https://example.org/ann", 0.3)]
)
def test_wikimedia_s_sites_share_one_rate_that_depends_on_the_contact(web, caplog, contact, gap):
    with Fetcher(Fetching(rate=100, contact=contact)) as fetcher:
        for host in ("en.wikipedia.org", "de.wikipedia.org", "notwikipedia.org", "thumb.wikimedia.org"):
            fetcher.get(f"https://{host}/a")
    assert web.times == pytest.approx([0, gap, gap, 2 * gap])
    assert caplog.text.count("--contact") == (gap == 6)
