"""Simulated raters, who fill in the site's real forms over HTTP, and simulated tables of ratings."""

import re
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode, urljoin, urlsplit

import numpy as np

SCALES = {"q-relevance": 4, "q-correctness": 3, "q-composition": 5}
CLOSING = {"q-languages": "English", "q-understood": "Yes"}
LEVEL_SD, SLOPE_SD, NOISE_SD = 0.06, 0.08, 0.1


@dataclass
class Reply:
    url: str
    status: int
    headers: dict
    body: bytes

    @property
    def html(self):
        return self.body.decode()

    def find(self, pattern):
        match = re.search(pattern, self.html, re.S)
        return match and match[1]

    @property
    def step(self):
        return self.find(r'name="step" value="(\w+)"')

    @property
    def text(self):
        return self.find(r"<blockquote.*?>(.*?)</blockquote>")

    @property
    def code(self):
        return self.find(r'id="code">(.*?)<')

    @property
    def picture(self):
        return urljoin(self.url, self.find(r'<img src="(.*?)"'))


def fetch(url, form=None, follow=True):
    """Sends the path as it is written, without tidying it."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    try:
        path = parts.path + (f"?{parts.query}" if parts.query else "")
        connection.request("GET" if form is None else "POST", path, form and urlencode(form))
        response = connection.getresponse()
        reply = Reply(url, response.status, dict(response.getheaders()), response.read())
    finally:
        connection.close()
    return fetch(urljoin(url, reply.headers["location"])) if follow and reply.status == 303 else reply


def join(site, name, **link):
    return fetch(f"{site}?{urlencode(link or {'participant': name})}", {"consent": "yes"})


def answer(page, answers=SCALES, follow=True):
    return fetch(page.url, {"step": page.step, **answers}, follow)


def finish(page, answers=lambda page: SCALES):
    """All pages from this one to the last."""
    pages = [page]
    while pages[-1].step:
        pages.append(answer(pages[-1], answers(pages[-1])))
        assert pages[-1].status == 200
    return pages


def slider_ratings(seed, effect, participants=40, images=30, trials=16):
    """Descriptions are rated `effect` above captions on `imagine`, and the same on `learn`.

    People and images differ in their level, and in how far they set the two apart.
    """
    random = np.random.default_rng(seed)
    person, picture = (random.normal(0, [[LEVEL_SD], [SLOPE_SD]], (count, 2, 2)) for count in (participants, images))
    rows = []
    for who in range(participants):
        for place, image in enumerate(random.permutation(images)[:trials]):
            x = 0.5 if place % 2 else -0.5
            level, slope = person[who] + picture[image]
            imagine, learn = 0.5 + level + (slope + np.array([effect, 0])) * x + random.normal(0, NOISE_SD, 2)
            system = "description" if x > 0 else "caption"
            rows.append(
                {
                    "participant": f"simulated-{who}",
                    "image": int(image),
                    "system": system,
                    "imagine": imagine,
                    "learn": learn,
                }
            )
    return rows
