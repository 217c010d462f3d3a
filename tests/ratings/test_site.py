import re
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from threading import Barrier

import pytest

from tellmore.ratings import prepare
from tests.ratings.simulated import CLOSING, SCALES, answer, fetch, finish, join

OTHER = dict.fromkeys(SCALES, 1)


def test_every_text_gets_three_ratings_by_different_people_and_then_the_study_is_full(site, stored):
    address = site(images=2, trials=5)
    codes = [finish(join(address, f"simulated-{number}"))[-1].code for number in range(9)]
    rows = stored()
    assert Counter(Counter((row["id"], row["system"]) for row in rows).values()) == {3: 14}
    assert len({(row["participant"], row["id"], row["system"]) for row in rows}) == 42
    assert {row["system"] for row in rows} == {"reference", *(f"decoder{rank}" for rank in range(2, 8))}
    assert set(codes) == {row["completion_code"] for row in rows}
    assert len(set(codes)) == 9
    assert "is full" in fetch(f"{address}?participant=late").html
    assert "is full" in join(address, "late").html


def test_the_texts_of_someone_who_left_go_to_others_and_their_answers_stay(site, stored, database):
    address = site(images=1, ratings_per_item=1)
    answer(join(address, "simulated-gone"))
    assert "is full" in join(address, "simulated-next").html
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE participants SET active_at = active_at - 31 * 60")
    finish(join(address, "simulated-next"))
    assert Counter(row["participant"] for row in stored()) == {"simulated-gone": 1, "simulated-next": 6}
    assert len({row["system"] for row in stored()}) == 7


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "up to 14 texts"),
        ({"trials": 5}, "up to 5 texts"),
        ({"attention_checks": ["A"], "unrelated": "No"}, "15 t"),
    ],
)
def test_the_consent_page_counts_the_texts_that_there_are(changes, said, site):
    assert said in fetch(site(images=2, **{"trials": 20} | changes)).html


def test_the_consent_page_waits_for_no_reader_of_the_file(site, database):
    address = site(images=1)
    with closing(sqlite3.connect(database)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM items").fetchone()
        assert fetch(f"{address}?participant=simulated").status == 200


def test_nothing_but_the_words_tells_systems_apart(site, stored):
    address = site(images=1, ratings_per_item=None)
    runs = [finish(join(address, f"simulated-{number}")) for number in range(6)]
    pages = runs[0]
    images = [fetch(page.picture) for page in pages[:-1]]
    for reply in (fetch(address), *pages, *images):
        everything = f"{reply.url} {reply.headers}".encode() + reply.body
        assert not re.search(rb"decoder|reference\b|photo|hidden caption", everything)
    blanked = {re.sub(r"\d", "", page.html.replace(page.text, "")) for page in pages[:-1]}
    assert len(blanked) == len({image.body for image in images}) == 1
    assert all(re.fullmatch(r"[a-z0-9 ]+\w\.", page.text) for page in pages[:-1])  # the reference has a capital
    assert len({tuple(page.text for page in run) for run in runs}) == 6
    assert len({row["system"] for row in stored() if row["trial"] == 1}) > 2


def test_a_rater_reaches_neither_the_answers_nor_the_place_of_another(site, stored):
    address = site("concadia", trials=3)
    link = {"PROLIFIC_PID": "simulated-a", "SESSION_ID": "key-of-a"}
    pages = finish(
        join(address, "", **link),
        lambda page: {"q-imagine": 0.4217, "q-learn": 0.4217, **CLOSING, "q-comments": "private words"},
    )
    before, token = stored(), pages[0].url.rpartition("/")[2]
    seen = [
        join(address, "simulated-b"),
        join(address, "", PROLIFIC_PID="simulated-a", SESSION_ID="key-of-b"),
        fetch(f"{address}?participant=simulated-a"),
        *(fetch(f"{address}rate/{guess}") for guess in ("1", "simulated-a", token[:-1], "%27%20OR%201=1--", "%25")),
    ]
    assert [reply.status for reply in seen] == [200, 403, 403, *[404] * 5]
    assert not [reply for reply in seen if token in reply.html or pages[-1].code in reply.html]
    assert not [reply for reply in (*seen, *pages) if re.search("4217|private words", reply.html)]
    assert join(address, "", **link).code == pages[-1].code
    assert stored() == before


def test_no_address_leads_to_a_file_or_to_a_later_picture(site, database):
    address = site(images=3)
    page = join(address, "simulated")
    own = page.url.removeprefix(address)
    paths = [
        *(database.name, f"../{database.name}", f"{database}", "docs", "openapi.json", "static/site.css"),
        *(f"{own}/picture/{name}" for name in ("2", "0", "-1", "9" * 30, "photo1.jpg", "..%2F..%2Fratings.sqlite")),
        f"{own}/picture/../../../{database.name}",
    ]
    assert {fetch(address + path).status for path in paths} == {404}
    assert fetch(page.picture).body.startswith(b"\xff\xd8")


def test_a_reload_or_the_first_link_continues_at_the_same_trial(site):
    address = site(images=3)
    third = answer(answer(join(address, "simulated")))
    assert third.step == "3"
    assert fetch(third.url).html == fetch(f"{address}?participant=simulated").html == third.html
    assert join(address, "simulated").html == third.html


def test_a_double_submission_counts_once(site, stored):
    address = site(images=3)
    with ThreadPoolExecutor(8) as pool:
        firsts = list(pool.map(lambda _: join(address, "simulated"), range(8)))
        seconds = list(pool.map(answer, firsts))
    assert len({page.url for page in firsts}) == 1
    assert {page.step for page in seconds} == {"2"}
    assert answer(firsts[0], OTHER).step == "2"
    assert fetch(firsts[0].url, {"step": 5, **OTHER}).step == "2"
    assert [row["ratings"] for row in stored()] == [{"relevance": 4, "correctness": 3, "composition": 5}]


@pytest.mark.parametrize(
    ("design", "good", "faulty"),
    [
        (
            "paragraphs",
            SCALES,
            [{"q-relevance": value} for value in ("", 0, 6, 2.5, "x")] + [{"q-relevance": "", "unrelated": 1}],
        ),
        ("concadia", {"q-imagine": 1, "q-learn": 0}, [{"q-learn": value} for value in ("", -0.1, 1.1, "nan", "inf")]),
    ],
)
def test_an_answer_off_the_scale_is_refused_and_the_others_are_kept_on_the_page(site, stored, design, good, faulty):
    page = join(site(design, images=4, trials=4), "simulated")
    for change in faulty:
        refused = answer(page, good | change)
        assert (refused.status, refused.step) == (422, "1")
    assert re.search(r'value="5" checked|name="q-imagine"[^>]*value="1"', refused.html)
    assert stored() == []


def test_nobody_starts_without_consent_or_an_id(site, database):
    address = site(images=1)
    preview = f"{address}?workerId=W&assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE"
    assert "<form" not in fetch(preview).html
    assert 'name="participant"' in fetch(address + "?PROLIFIC_PID=%7B%7B%25PROLIFIC_PID%25%7D%7D").html
    refused = [
        fetch(f"{address}?pid=a", {"consent": "no"}),
        *(fetch(url, {"consent": "yes"}) for url in (address, preview)),
    ]
    assert {reply.status for reply in refused} == {422}
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("SELECT * FROM participants").fetchall() == []
    assert fetch(address, {"consent": "yes", "participant": "simulated"}).step == "1"


def test_the_last_page_leads_back_to_the_platform_and_nowhere_else(site):
    address = site(images=3, trials=1, completion_code="C0DE")

    def last(**link):
        return finish(join(address, "", **link))[-1]

    assert 'href="https://app.prolific.com/submissions/complete?cc=C0DE"' in last(PROLIFIC_PID="simulated").html
    turk = last(workerId="simulated-1", assignmentId="A1", turkSubmitTo="https://www.mturk.com")
    assert turk.find(r'action="(.*?)"') == "https://www.mturk.com/mturk/externalSubmit"
    assert turk.find(r'name="assignmentId" value="(.*?)"') == "A1"
    other = last(workerId="simulated-2", assignmentId="A2", turkSubmitTo="https://www.mturk.com.example")
    assert (other.code, other.find("(<form)")) == ("C0DE", None)


def test_concadias_trials_are_balanced_with_no_image_twice_and_one_question_order(site, stored):
    address = site("concadia")
    orders = []
    for number in range(4):
        pages = finish(join(address, f"simulated-{number}"), lambda page: {"q-imagine": 0.5, "q-learn": 1, **CLOSING})
        assert [page.step for page in pages] == [*map(str, range(1, 33)), "closing", None]
        orders += {page.find(r'type="number" id="(.*?)"') for page in pages[:32]}
        own = stored()[-32:]
        counts = Counter(row["system"] for row in own)
        assert counts.pop("attention_check") == 2
        assert counts.keys() == {"description", "caption", "generated_description", "generated_caption"}
        assert sorted(counts.values()) == [7, 7, 8, 8]
        assert len({row["id"] for row in own}) == 32
    assert (len(orders), set(orders)) == (4, {"q-imagine", "q-learn"})
    assert {(row["system"], row["text"].split()[0]) for row in stored() if not row["attention_check"]} == {
        *(("description", "Shown"), ("caption", "Told")),
        *(("generated_description", "Drawn"), ("generated_caption", "Said")),
    }


def test_fifty_raters_at_once_lose_nothing(server, predictions, database, stored):
    process, address = server(prepare(predictions, database=database, images=10, trials=4))
    assert address.startswith("http://127.0.0.1:")
    together = Barrier(50)

    def rate(number):
        together.wait()
        return finish(join(address, f"simulated-{number}"), lambda page: SCALES | {"q-relevance": number % 5 + 1})

    with ThreadPoolExecutor(50) as pool:
        assert len({pages[-1].code for pages in pool.map(rate, range(50))}) == 50
    rows = stored()
    assert Counter((row["participant"], row["ratings"]["relevance"]) for row in rows) == {
        (f"simulated-{number}", number % 5 + 1): 4 for number in range(50)
    }
    assert Counter(Counter((row["id"], row["system"]) for row in rows).values()) == {3: 60, 2: 10}
    process.send_signal(signal.SIGINT)
    assert "holds 200 answers from 50 participants" in process.communicate(timeout=30)[1]
    assert process.returncode == 0


def test_no_acknowledged_answer_is_lost_when_the_server_is_killed(server, site, predictions, database, stored, cli):
    process, address = server(prepare(predictions, database=database, trials=60))
    assert "in use by another" in cli("ratings", "serve", database).stderr
    pages = {f"simulated-{number}": join(address, f"simulated-{number}") for number in range(6)}
    acknowledged = []

    def rate(name):
        with suppress(OSError, HTTPException):
            for step in range(1, 61):
                assert fetch(pages[name].url, {"step": step, **SCALES}, follow=False).status == 303
                acknowledged.append((name, step))

    with ThreadPoolExecutor(6) as pool:
        running = [pool.submit(rate, name) for name in pages]
        while len(acknowledged) < 30 and not all(one.done() for one in running):
            time.sleep(0.001)
        process.kill()
    process.wait()
    assert not [one for one in running if one.exception()]
    assert 30 <= len(acknowledged) < 360
    again = site(trials=60)
    assert {(row["participant"], row["trial"]) for row in stored()} >= set(acknowledged)
    answered = Counter(row["participant"] for row in stored())
    for name, page in pages.items():
        assert fetch(page.url.replace(address, again)).step == str(answered[name] + 1)


def test_a_failed_write_is_not_acknowledged(site, database, stored):
    page = join(site(images=1), "simulated")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TRIGGER t BEFORE UPDATE ON participants BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert (answer(page).status, stored()) == (503, [])
        connection.execute("DROP TRIGGER t")
    assert answer(page).step == "2"
