"""Chat models' markup, and scripts that have no spaces between words."""

import json

import pytest

from tellmore.records import Text
from tellmore.scoring import Scorer
from tellmore.scoring.markup import without_markup

ANSWER = "A grey heron stands in a pond."
REFERENCES = [["A heron stands in a shallow pond."], ["Two bicycles lean on a fence."]]
OTHER = "Two bicycles by a fence."


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("<think>\nIs it a **crane**?\n</think>\n\n{}", "reasoning block"),
        ("<THINKING>Hm.</THINKING>{}", "reasoning block"),
        ("<thinking>Hm. <reflection>No.</reflection> Yes.</thinking> {}", "reasoning block"),
        ("The template opened this block.\n</think>\n{}", "reasoning block"),
        ("<seed:think>Hm.</seed:think>{}", "reasoning block"),
        ("[THINK]Hm.[/THINK]{}", "reasoning block"),
        ("◁think▷Hm.◁/think▷{}", "reasoning block"),
        ("<|begin_of_thought|>Hm.<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>", "reasoning block"),
        ("<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>", "reasoning block"),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
            "reasoning block",
        ),
        ("analysisOne sentence will do.assistantfinal{}", "reasoning block"),
        ("<|channel>thought\nHm.<channel|>{}", "reasoning block"),
        ("Here is my thought process:\nHm.\nHere is my response:\n{}", "reasoning block"),
        ("{}\n<think>Should I add", "unclosed reasoning block"),
        ("<think>Hm.</think>\n<answer>{}</answer>", "answer tag"),
        ("<think>Never closed. <answer>{}</answer>", "answer tag"),
        ("<answer>{}", "answer tag"),
        ("<SUMMARY>A plan.</SUMMARY><REASONING>Hm.</REASONING><CONCLUSION>{}</CONCLUSION>", "answer tag"),
        ("<|begin_of_box|>{}<|end_of_box|><|im_end|>", "special token"),
        ("{}<end_of_utterance>", "special token"),
        ("<p><b>{}</b></p>", "HTML"),
        ("## Overview\n{}", "heading"),
        ("Overview\n========\n{}", "heading"),
        ("# {}", "heading"),
        ("**Overview**\n{}", "bold"),
        ("**Caption:** {}", "bold"),
        ("**{}**", "bold"),
        ("_{}_", "italics"),
        ("- **Subject**: {}", "list"),
        ("1. {}", "list"),
        ("• {}", "list"),
        ("> {}", "block quote"),
        ("{}\n\n---", "horizontal rule"),
        ("| Description |\n|---|\n| {} |", "table"),
        ("```text\n{}\n```", "code fence"),
        ("```markdown\n# Bird\n**{}**", "code fence"),
        ("`{}`", "inline code"),
        ("[{}](https://example.org)", "link"),
    ],
)
def test_the_answer_is_found_and_its_markup_named(pattern, kind):
    found = without_markup(pattern.format(ANSWER))
    assert found.text.string == ANSWER
    assert kind in found.kinds


@pytest.mark.parametrize(
    "text",
    [
        "a <unk> dog  with 2 * 3 * 4 spots &amp; a #1 tag",
        "1990. The harbour [left] | the pier",
        "a ``stop'' sign and a ``go'' sign",
        "    file_name_1 is -3 < x > 2",
        "[1]: footnote",
        "I think the answer is a thought.\n\nA second paragraph.",
    ],
)
def test_text_that_only_resembles_markup_is_unchanged(text):
    found = without_markup(text)
    assert (found.text, found.kinds) == (Text(text), ())


def test_items_and_cells_become_sentences():
    text = "### Things\n- a *red* kite\n  - its tail\n- **a bench**\n\n| Thing | Colour |\n|-|-|\n| boat | blue |"
    assert without_markup(text).text.sentences == ["a red kite", "its tail", "a bench", "boat", "blue"]
    assert without_markup(Text.of(["<think>Hm", "So</think>A kite", "A bench"])).text.sentences == ["A kite", "A bench"]
    assert without_markup("# A kite").text.string == "A kite"


def test_by_default_markup_is_scored_and_named_and_plain_scores_the_answer(cli, jsonl):
    def run(text, *options):
        rows = [{"id": n, "text": own, "references": REFERENCES[n]} for n, own in enumerate([text, OTHER])]
        done = cli("score", jsonl(rows), "--metrics", "bleu,rouge_l,cider", "--json", *options)
        return json.loads(done.stdout), done.stderr

    marked = f"<think>Keep it short.</think> **{ANSWER}**"
    (clean, _), (default, warned), (plain, quiet) = run(ANSWER), run(marked), run(marked, "--plain")
    note = "A prediction in row '0' has markup (reasoning block, bold)"
    assert note in warned
    assert note in default["systems"]["default"]["notes"][0]
    assert default["systems"]["default"]["scores"]["cider"] < clean["systems"]["default"]["scores"]["cider"]
    assert default["signatures"] == clean["signatures"]
    assert plain["systems"] == clean["systems"]
    assert plain["signatures"]["cider"] == clean["signatures"]["cider"].replace("tok:ptb", "tok:ptb|plain:yes")
    assert "markup" not in quiet


def test_reasoning_that_was_cut_off_leaves_an_empty_answer():
    scores = Scorer(REFERENCES, ["rouge_l"], plain=True).score(["<think>A heron stands in a", OTHER])
    assert scores.rows["rouge_l"][0] == 0
    assert "row '0' has no answer outside its markup" in scores.notes[0]


def test_references_are_treated_like_predictions():
    references = [[OTHER], [OTHER, f"**{ANSWER}**"]]
    assert "reference in row '1' has markup (bold)" in Scorer(references, ["rouge_l"]).score([OTHER, ANSWER]).notes[0]
    assert Scorer(references, ["rouge_l"], plain=True).score([OTHER, ANSWER]).corpus["rouge_l"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "is_unsplit"),
    [
        ("一只猫在窗台上睡觉。", True),
        ("一只猫。", True),
        ("一只 tabby 猫在窗台上睡觉， 旁边有一盆花。", True),
        ("猫が窓辺で寝ている。", True),
        ("แมวนอนอยู่บนขอบหน้าต่าง มีดอกไม้อยู่ข้างๆ", True),
        ("ແມວນອນຢູ່ປ່ອງຢ້ຽມ", True),
        ("ឆ្មាកំពុងដេកលើបង្អួច", True),
        ("ကြောင်တစ်ကောင်အိပ်နေသည်", True),
        ("ཞི་མི་ཞིག་གཉིད་ཁུག་འདུག", True),
        ("一只 猫 在 窗台 上 睡觉", False),
        ("แมว นอน อยู่ บน ขอบ หน้าต่าง", False),
        ("고양이가 창가에서 자고 있다.", False),
        ("Кошка спит на подоконнике.", False),
        ("A red sign above the door of the shop says 欢迎光临.", False),
    ],
)
def test_text_that_is_not_split_into_words_is_named(text, is_unsplit):
    notes = Scorer([[text]], ["bleu"], "none").score([text]).notes
    named = [note.partition(" is not split into words")[0] for note in notes]
    assert named == (["A reference in row '0'", "A prediction in row '0'"] if is_unsplit else [])
