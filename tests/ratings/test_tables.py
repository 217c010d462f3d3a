import json
from unicodedata import normalize

import pytest

from tellmore.ratings import Hypothesis, Layout, analyze, read_ratings
from tellmore.runtime.errors import InputError

# Two simulated raters judge two systems' texts about one image, on two criteria.
EXPECTED = {("g", "flow"): [1, 2], ("g", "truth"): [3, 3], ("b2", "flow"): [4, 5], ("b2", "truth"): [2, 1]}
WIDE = [("a", "g", 1, 3), ("b", "g", 2, 3), ("a", "b2", 4, 2), ("b", "b2", 5, 1)]
TURK = "HITId,Reward,MaxAssignments,WorkerId,AssignmentStatus,WorkTimeInSeconds"


def lines(header, rows):
    return "\n".join([header, *rows]) + "\n"


def buttons(value):
    return ",".join(str(point == value).lower() for point in range(1, 6))


def packed(flow, truth):
    answers = [{"flow": {str(point): point == flow for point in range(1, 6)}, "truth": truth, "remark": "fine"}]
    return '"' + json.dumps(answers).replace('"', '""') + '"'


TABLES = {
    "wide.csv": lines(
        "Rater ID,Image,System,Trial number,Flow,Truth,Notes", [f"{w},7,{s},9,{f},{t},ok" for w, s, f, t in WIDE]
    ),
    "row_ids.csv": lines(
        "id,worker,image,model,flow,truth", [f"{n},{w},7,{s},{f},{t}" for n, (w, s, f, t) in enumerate(WIDE)]
    ),
    "commas.csv": lines("rater;item;system;flow;truth", [f"{w};7;{s};{f},0;{t},0" for w, s, f, t in WIDE]),
    "long.tsv": lines(
        "annotator\titem\tcondition\tquestion\tscore",
        [f"{row[0]}\t7\t{row[1]}\t{name}\t{row[k]}" for k, name in ((2, "flow"), (3, "truth")) for row in WIDE],
    ),
    "by_rater.csv": "item,system,criterion,rater1,rater2,rater3\n"
    "7,g,flow,1,2,\n7,g,truth,3,3,NA\n7,b2,flow,4,,5\n7,b2,truth,2,,1\n",
    "named.csv": "id,system,flow_rater_a,flow_rater_b,truth_rater_a,truth_rater_b\n7,g,1,2,3,3\n7,b2,4,5,2,1\n",
    "rater_first.csv": "id,system,RaterA_flow,RaterB_flow,RaterA_truth,RaterB_truth\n7,g,1,2,3,3\n7,b2,4,5,2,1\n",
    "short.csv": "item,system,criterion,R1,R2\n7,g,flow,1,2\n7,g,truth,3,3\n7,b2,flow,4,5\n7,b2,truth,2,1\n",
    "survey.csv": lines(
        "Rater,Item,System,Duration (in seconds),Time taken,response_time_ms,Flow,Truth",
        [f"{w},7,{s},300,20,900,{f} - Quite good,{t} (fair)" for w, s, f, t in WIDE],
    ),
    "numbered.csv": "id,system,flow_1,flow_2,truth_1,truth_2\n7,g,1,2,3,3\n7,b2,4,5,2,1\n",
    "rows.jsonl": '{"id": 7, "system": "g", "n": 1, "ratings": {"flow": [1, 2], "truth": [3, 3]}}\n'
    '{"id": "7", "system": "b2", "n": 2, "ratings": {"flow": [4, 5], "truth": [2, 1]}}\n',
    "batch.csv": lines(
        f"{TURK},Input.image_url,Input.system,Input.rank,Answer.flow,Answer.truth,Approve,Reject",
        [f"H{s},$0.17,3,{w},Approved,40,7.jpg,{s},1,{f},{t}" for w, s, f, t in WIDE],
    ),
    "buttons.csv": lines(
        f"{TURK},Input.system,{','.join(f'Answer.flow.flow{n}' for n in range(1, 6))},Answer.truth",
        [f"H{s},$0.17,3,{w},Submitted,40,{s},{buttons(f)},{t}" for w, s, f, t in WIDE],
    ),
    "named_buttons.csv": lines(
        f"{TURK},Input.system,{','.join(f'Answer.flow_{n}.on' for n in range(1, 6))},Answer.truth",
        [f"H{s},$0.17,3,{w},Submitted,40,{s},{buttons(f)},{t}" for w, s, f, t in WIDE],
    ),
    "packed.csv": lines(
        f"{TURK},Input.system,Answer.taskAnswers",
        [f"H{s},$0.17,3,{w},Approved,40,{s},{packed(f, t)}" for w, s, f, t in WIDE],
    ),
    "two_a_hit.csv": lines(
        f"{TURK},Input.image,Input.text1,Input.system1,Input.text2,Input.system2,"
        "Answer.flow_1,Answer.truth_1,Answer.flow_2,Answer.truth_2",
        ["H,$1,3,a,Approved,40,7,x,g,y,b2,1,3,4,2", "H,$1,3,b,Approved,40,7,x,g,y,b2,2,3,5,1"],
    ),
}


def read(tmp_path, name, text, layout=None):
    (tmp_path / name).write_text(text)
    return read_ratings(tmp_path / name, layout)


@pytest.mark.parametrize("name", TABLES)
def test_every_layout_gives_the_same_ratings(tmp_path, name):
    ratings, found = read(tmp_path, name, TABLES[name]), {}
    for trial in ratings.trials:
        for criterion, value in trial.ratings.items():
            found.setdefault((trial.item.system, criterion), []).append(value)
    assert found == EXPECTED
    assert (len(ratings.trials), len({trial.item for trial in ratings.trials})) == (4, 2)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_in_two_unicode_forms_is_one_name(tmp_path, form):
    rows = [f"{rater},café.jpg,naïve,Un café,clarté,{rating}" for rater, rating in (("Zoë", 1), ("Zoë", 3), ("Al", 5))]
    text = lines("rater,image,system,text,criterion,rating", [rows[0], *(normalize("NFD", row) for row in rows[1:])])
    (tmp_path / "forms.csv").write_text(text, encoding="utf-8")
    claim = Hypothesis(name="H", criterion=normalize(form, "clarté"), higher=normalize(form, "naïve"), lower="naïve")
    layout = Layout(criteria=[normalize(form, "clarté")])
    result = analyze(tmp_path / "forms.csv", layout, hypotheses=[claim], regression=False)
    assert [(mean.system, mean.criterion, mean.n, mean.mean) for mean in result.means] == [("naïve", "clarté", 3, 3)]
    assert (result.read.participants, result.read.images, result.read.items) == (2, 1, 1)


@pytest.mark.parametrize(("header", "option"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_column_is_found_in_either_unicode_form(tmp_path, header, option):
    (tmp_path / "a.csv").write_text(normalize(header, "item,modèle,clarté\n1,x,4\n"), encoding="utf-8")
    layout = Layout({"system": normalize(option, "modèle")}, [normalize(option, "clarté")])
    [trial] = read_ratings(tmp_path / "a.csv", layout).trials
    assert (trial.item.system, trial.ratings) == ("x", {"clarté": 4})


def test_two_columns_for_one_role_are_refused(jsonl, cli):
    done = cli("ratings", "analyze", jsonl([{"a": "x", "b": "y", "flow": 1}]), "--column", "id=a", "--column", "id=b")
    assert (done.returncode, "twice for 'id': 'a' and 'b'" in done.stderr) == (2, True)


def test_unusual_columns_can_be_named(tmp_path):
    ratings = read(
        tmp_path,
        "a.csv",
        "who,pic,arm,Length,other\np,1,x,2,3\n",
        Layout({"participant": "who", "system": "arm", "image": "pic"}, ["Length"]),
    )
    assert [(one.participant, one.item.system, one.ratings) for one in ratings.trials] == [("p", "x", {"Length": 2})]
    ratings = read(tmp_path, "b.csv", "item,left,right\n1,2,3\n", Layout(raters=["left", "right"]))
    assert [(one.participant, one.ratings) for one in ratings.trials] == [
        ("left", {"rating": 2}),
        ("right", {"rating": 3}),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rater,item,language,understanding,caption\na,1,4,3,2\n", {"language": 4, "understanding": 3, "caption": 2}),
        ("rater,item,criterion,grade\na,1,flow,4\na,1,truth,2\n", {"flow": 4, "truth": 2}),
        ("rater,item,question,answer,flow,truth\na,1,Why?,Because,4,2\n", {"flow": 4, "truth": 2}),
    ],
)
def test_cells_settle_what_a_header_leaves_open(tmp_path, text, expected):
    assert [trial.ratings for trial in read(tmp_path, "open.csv", text).trials] == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "WorkerId,Input.image,Answer.flow,Answer.unrelated\na,1,4,{}\nb,1,{},on\n",
        "WorkerId,Input.image,Answer.flow,Answer.unrelated.unrelated\na,1,4,false\nb,1,,true\n",
        "rater,image,criterion,rating,unrelated\na,1,flow,4,\nb,1,flow,,\nb,1,truth,,1\n",
    ],
)
def test_the_box_is_read_however_a_form_saved_it(tmp_path, text):
    trials = read(tmp_path, "box.csv", text).trials
    assert [(one.unrelated, one.ratings) for one in trials] == [(False, {"flow": 4}), (True, {})]


@pytest.mark.parametrize(
    ("header", "attentive", "careless"),
    [
        ("attention_check", ["TRUE", "TRUE"], ["FALSE"]),
        ("attention_check", ["pass"], ["fail", "fail"]),
        ("passed_attention", ["passed"], ["failed"]),
        ("attention_check,unrelated", ["0,0", "1,1"], ["0,0", "1,0"]),
        ("trial_type,unrelated", ["critical,0", "attention,1"], ["critical,0", "attention,0"]),
        ("system,unrelated", ["attention,0", "Attention check 1,1"], ["attention,0", "Attention check 1,0"]),
    ],
)
def test_whoever_failed_a_check_is_excluded_however_the_table_says_so(tmp_path, header, attentive, careless):
    rows = [f"a,{n},5,{cells}" for n, cells in enumerate(attentive)]
    rows += [f"b,{n},1,{cells}" for n, cells in enumerate(careless)]
    (tmp_path / "checks.csv").write_text(lines(f"rater,image,flow,{header}", rows))
    result = analyze(tmp_path / "checks.csv")
    assert {one.rule: one.participants for one in result.exclusions if one.participants} == {"attention": ["b"]}
    assert [one.mean for one in result.means] == [5]


def test_a_second_column_of_systems_is_not_passed_over_in_silence(tmp_path, caplog):
    read(tmp_path, "one.csv", "rater,image,decoder,model,flow\na,1,g,small,1\nb,1,b2,small,5\n")
    assert not caplog.text
    read(tmp_path, "two.csv", "rater,image,decoder,model,flow\na,1,g,small,1\nb,1,g,large,5\n")
    assert "rows that differ in 'model' are taken together" in caplog.text


def test_a_rejected_assignment_is_removed_and_counted(tmp_path):
    (tmp_path / "batch.csv").write_text(TABLES["batch.csv"] + "Hg,$0.17,3,c,Rejected,2,7.jpg,g,1,5,5\n")
    result = analyze(tmp_path / "batch.csv")
    assert [(one.rule, one.trials) for one in result.exclusions if one.applied] == [("rejected", 1)]
    assert [one.mean for one in result.means] == [4.5, 1.5, 1.5, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rater,item,flow\na,1,4\nb,1,four\n", "line 3: 'flow' must be a number, not 'four'"),
        ("rater,item,flow\na,1,4\nb,1,inf\n", "line 3: 'flow' must be a number"),
        ("rater,item,flow\na,1,4\n,1,3\n", "line 3: 'rater' is empty"),
        ("rater,item,flow\na,1,4\nb,,3\n", "line 3: 'item' is empty"),
        ("rater,item,flow\na,1,4\nb,1,3-4\n", "line 3: 'flow' must be a number"),
        ("rater,item,flow,unrelated\na,1,4,maybe\n", "line 2: 'unrelated' must be true or false"),
        ("rater,item,flow\na,1,good\n", "found no column of ratings"),
        ("rater,item,flow\n", "there are no ratings"),
        ("WorkerId,Answer.taskAnswers\na,{\n", "line 2: 'Answer.taskAnswers' must be a JSON list"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "faulty.csv", text)


def test_the_public_ratings_are_read_whole(real_data):
    context = analyze(real_data("ratings/context_matters_sighted.csv"))
    assert (context.read.participants, context.read.images, context.read.trials, len(context.means)) == (58, 18, 986, 9)
    assert read_ratings(real_data("ratings/thumb.jsonl")).criteria == ["P", "R", "Fl", "Inc", "Con", "human_score"]
