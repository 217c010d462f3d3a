"""A study's findings and caveats as sentences. Each is computed from the results, and claims no more than they show."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from tellmore.decoding.decoders import steered_by_objects
from tellmore.report.tables import Results, best_system, differ, images_needed, often_silent, shown_positions
from tellmore.scoring.catalogue import metric_title
from tellmore.scoring.significance import rows_needed

_TOKENS = ("prompt", "completion")
_OUTCOMES = {
    "cut_off": "Some texts were cut off at the length limit",
    "refused": "Some requests were refused, and count as empty texts",
    "empty": "Some texts are empty",
    "reasoned": "Some texts came with reasoning, which is kept apart and not scored",
}


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str


def findings(results: Results) -> list[Finding]:
    """The findings that these results have the data for, in the order of the report."""
    on_scores = (_ranking, _against_copying, _copied_words, _search_against_sampling, _use_of_the_image, _length)
    on_discourse = (_noun_phrases, _shared_objects, _attention, _linking, _hallucination, _recall, _order)
    finders = (*on_scores, *on_discourse) if results["references"] else (_hallucination, *on_discourse, *on_scores)
    return [finding for finder in dict.fromkeys((_faithfulness, *finders)) if (finding := finder(results))]


def caveats(results: Results) -> list[str]:
    """The limits of the study that a reader must know before the findings."""
    images, notes = results["images"], []
    if results["synthetic"]:
        notes.append(
            "This data is synthetic: a program drew the pictures and wrote their descriptions. "
            "The figures show how a study works, and say nothing about real images or real writers."
        )
    if not results["references"]:
        notes.append("There are no references, so every score and measure that compares with people is left out.")
    absent = [f"{images[cause]:,} {cause}" for cause in ("missing", "unreadable") if images[cause]]
    if absent:
        outcome = "Their rows are left out" if images["studied"] < images["rows"] else "Their texts are still scored"
        notes.append(f"Not all {images['rows']:,} images could be used: {listed(absent)}. {outcome}.")
    if not (grounded := images["objects_given"] + images["objects_detected"]):
        notes.append("No image has known objects, so every measure that needs them is left out.")
    elif grounded < images["studied"]:
        notes.append(
            f"Objects are known for {grounded:,} of {images['studied']:,} images, and only those count in the "
            "measures that need them."
        )
    for source in results["settings"]["objects"]:
        if source["only_labels_seen"] and not results["synthetic"]:
            notes.append(
                f"Nothing says which labels {source['name']} could have, so only the {source['labels']:,} that occur "
                "can be unsupported, and the hallucination rate may be too low. --vocabulary gives the whole list."
            )
    decoders = results["settings"].get("decoders", {})
    for name in (name for name, decoder in decoders.items() if steered_by_objects([decoder.get("same_as", name)])):
        notes.append(
            f"{name} was steered by the same objects that judge it, so its recall and hallucination rate flatter it. "
            "To check them, study its texts again with --predictions and people's annotations as --objects."
        )
    if results["settings"]["linker"]["name"] == "paper" and grounded:
        notes.append("The paper's linker misses many true links, and each of those counts as an unsupported phrase.")
    if images["studied"] == 1 and "cider" in results["signatures"]:
        notes.append("CIDEr weighs words by how few images have them, so for one image alone it is always 0.")
    for key, note in _OUTCOMES.items():
        if some := [f"{name} ({system[key]:,})" for name, system in results["systems"].items() if system.get(key)]:
            notes.append(f"{note}: {listed(some)}.")
    return [*notes, *_about_the_server(results), *results["notes"]]


def _about_the_server(results: Results) -> Iterator[str]:
    decoders = results["settings"].get("decoders", {}).values()
    if doubtful := dict.fromkeys(name for decoder in decoders for name in decoder.get("may_be_ignored", ())):
        yield f"A server may ignore {listed(doubtful)} without saying so. See its documentation."
    used = [sum(system.get(f"{kind}_tokens", 0) for system in results["systems"].values()) for kind in _TOKENS]
    for what, counts in (("Writing these texts", used), ("Judging them", _judge_tokens(results))):
        if any(counts):
            yield f"{what} took {counts[0]:,} prompt tokens and {counts[1]:,} completion tokens."


def _judge_tokens(results: Results) -> list[int]:
    return [results["settings"].get("judge_tokens", {}).get(kind, 0) for kind in _TOKENS]


def score_notes(results: Results) -> list[str]:
    """The metrics' warnings. Each names the systems that it concerns, unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, system in results["systems"].items():
        for note in system["notes"]:
            about.setdefault(note, []).append(name)
    everyone = len(results["systems"])
    return [note if len(names) == everyone else f"{', '.join(names)}: {note}" for note, names in about.items()]


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def _range(values: Mapping[str, float], spec: str) -> str:
    """The lowest and the highest value with their systems, as in `0.21 (g) to 0.35 (b2)`."""
    low, high = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    lowest, highest = format(values[low], spec), format(values[high], spec)
    return lowest if lowest == highest else f"{lowest} ({low}) to {highest} ({high})"


def _values(results: Results, part: str, key: str) -> dict[str, float]:
    """Each system's value of a measure, where it is defined."""
    return {name: value for name, system in results["systems"].items() if (value := system[part].get(key)) is not None}


def _too_few(results: Results, purpose: str) -> str:
    count = results["images"]["studied"]
    return f"{count} {'image is' if count == 1 else 'images are'} too few {purpose}."


def _faithfulness(results: Results) -> Finding | None:
    """Which system leads by its verdicts, of those that seldom fail to write."""
    silent = often_silent(results)
    values = {
        name: value
        for name, system in results["systems"].items()
        if name not in silent and (value := system.get("verdicts", {}).get("faithfulness")) is not None
    }
    if len(values) < 2:
        return None
    best, among = max(values, key=values.__getitem__), "verdict_comparisons"
    highest = f"{best} has the highest faithfulness, {values[best]:.3f}"
    if needed := images_needed(results, "faithfulness", among):
        return Finding(f"No lead in faithfulness can be significant on fewer than {needed} images.", f"{highest}.")
    if not (worse := [name for name in values if differ(results, "faithfulness", best, name, among)]):
        return Finding("No system is significantly the most faithful.", f"{highest}, but its lead is within chance.")
    tied = [name for name in values if name not in (best, *worse)]
    rest = f", but not of {listed(tied)}." if tied else "."
    return Finding(f"{highest}.", f"It is significantly ahead of {listed(worse)}{rest}")


def _ranking(results: Results) -> Finding | None:
    systems, keys = results["systems"], results["signatures"]
    metric = next((key for key in ("cider", "meteor", "bleu_4", "rouge_l", "wmd") if key in keys), None)
    if metric is None:
        return None
    best, label = best_system(results, metric), metric_title(metric)
    value, (low, high) = systems[best]["scores"][metric], systems[best]["intervals"][metric]
    interval = f"Its 95% interval is {low:.3f} to {high:.3f}."
    if len(systems) == 1:
        return Finding(f"{best} has a {label} of {value:.3f}.", interval)
    if needed := images_needed(results, metric):
        return Finding(
            _too_few(results, "for any test between the systems"),
            f"With {len(systems)} systems, no lead can be significant on fewer than {needed}. "
            f"{best} has the highest {label}, {value:.3f}. {interval}",
        )
    worse = [name for name in systems if name != best and differ(results, metric, best, name)]
    tied = [name for name in systems if name != best and name not in worse]
    if not worse:
        detail = f"{best} has the highest, {value:.3f}, but its lead over each of the others is within chance."
        return Finding(f"No system is significantly ahead on {label}.", f"{detail} {interval}")
    detail = f"It is significantly ahead of {listed(worse)}" + (f", but not of {listed(tied)}." if tied else ".")
    return Finding(f"{best} has the highest {label}, {value:.3f}.", f"{detail} {interval}")


def _against_copying(results: Results) -> Finding | None:
    if not (copying := results.get("copying")):
        return None
    tests, baseline = copying["tests"], copying["copy_the_context"]["cider"]
    best = max(tests, key=lambda name: tests[name]["difference"])
    lead, subject = tests[best]["difference"], f"{best}, the best system," if len(tests) > 1 else best
    detail = f"The CIDEr of {subject} is {baseline + lead:.3f}, and that of the context itself {baseline:.3f}."
    if needed := rows_needed(results["images"]["studied"], [test["significant"] for test in tests.values()]):
        return Finding(_too_few(results, "for a test against copying the context"), f"It needs {needed}. {detail}")
    if not tests[best]["significant"]:
        return Finding(f"{best} is not significantly better than copying the context.", detail)
    return Finding(f"{best} is significantly {'better' if lead > 0 else 'worse'} than copying the context.", detail)


def _copied_words(results: Results) -> Finding | None:
    if not (shares := _values(results, "scores", "copied")):
        return None
    copying = results.get("copying")
    return Finding(
        f"{_range(shares, '.0%')} of the written words are also in the context.",
        f"For the references it is {copying['copied_by_references']:.0%}." if copying else "Common words count too.",
    )


def _search_against_sampling(results: Results) -> Finding | None:
    if "systems" in results["settings"]:  # a pair could differ in its model or prompt too
        return None
    decoders = results["settings"].get("decoders", {})
    searches, samplers = ([name for name in decoders if decoders[name]["do_sample"] == kind] for kind in (False, True))
    if not (searches and samplers and (cider := _values(results, "scores", "cider"))):
        return None
    searched, sampled = ({name: cider[name] for name in names} for names in (searches, samplers))
    scores = f"CIDEr is {_range(searched, '.3f')} for search, and {_range(sampled, '.3f')} for sampling."
    if images_needed(results, "cider"):
        return Finding(_too_few(results, "to test search against sampling"), scores)
    pairs = [(first, second) for first in searches for second in samplers]
    wins = [cider[first] > cider[second] for first, second in pairs if differ(results, "cider", first, second)]
    ahead, behind = wins.count(True), wins.count(False)
    detail = f"{scores} Search is significantly ahead in {ahead} of {len(pairs)} pairings, and behind in {behind}."
    if max(ahead, behind) <= len(pairs) / 2:
        return Finding("Neither search nor sampling is clearly better.", detail)
    verdict = "Search beats sampling" if ahead > behind else "Sampling beats search"
    return Finding(f"{verdict}." if len(pairs) in (ahead, behind) else f"{verdict} in most pairings.", detail)


def _use_of_the_image(results: Results) -> Finding | None:
    if "cider" not in results["signatures"]:
        return None
    best = best_system(results, "cider")
    system = results["systems"][best]
    if "shuffled_images" not in system:
        return None
    shuffled, depends = system["shuffled_images"]["cider"], system["shuffled_images"]["really_lower"]
    what = "images or contexts" if results.get("read_contexts") else "images"  # the control moves both
    detail = (
        f"With the images shuffled, the CIDEr of {best} is {shuffled:.3f}, against {system['scores']['cider']:.3f}."
    )
    if needed := rows_needed(results["images"]["studied"], [depends]):
        headline = _too_few(results, f"to test whether the texts depend on their {what}")
        return Finding(headline, f"That test needs {needed}. {detail}")
    subject = "The texts" if depends else "The scores do not show that the texts"
    return Finding(f"{subject} depend on their {what}.", detail)


def _length(results: Results) -> Finding | None:
    sentences = {name: system["mean_sentences"] for name, system in results["systems"].items()}
    if not results["references"]:
        words = {name: system["mean_words"] for name, system in results["systems"].items()}
        return Finding(f"Texts have {_range(words, '.0f')} words.", f"They have {_range(sentences, '.1f')} sentences.")
    if not (ratios := _values(results, "scores", "length_ratio")):
        return None
    detail = (
        f"They have {_range(sentences, '.1f')} sentences, and the references "
        f"{results['references']['mean_sentences']:.1f}."
    )
    if max(ratios.values()) > 1.3 or min(ratios.values()) < 0.7:
        detail += " CIDEr penalises a difference in length heavily, whatever the text says."
    return Finding(f"Texts are {_range(ratios, '.2f')} times as long as the references.", detail)


def _noun_phrases(results: Results) -> Finding | None:
    if not results["references"]:
        return None
    positions, people = shown_positions(results), results["references"]["sentences"]["noun_phrases"]
    counts = {name: system["sentences"]["noun_phrases"] for name, system in results["systems"].items()}
    gaps = {name: fmean(abs(values[index] - people[index]) for index in positions) for name, values in counts.items()}
    closest = min(gaps, key=gaps.__getitem__)
    theirs, ours = (", ".join(f"{values[index]:.1f}" for index in positions) for values in (people, counts[closest]))
    more, fewer, same = (
        sum(system["counts"][key][index] for system in results["systems"].values() for index in positions)
        for key in ("more", "fewer", "same")
    )
    total = more + fewer + same
    return Finding(
        f"Sentences have more noun phrases than the reference in {more / total:.0%} of cases, "
        f"and fewer in {fewer / total:.0%}.",
        f"{'By position' if len(positions) > 1 else 'In the first sentence'}, the references average {theirs}. "
        f"{closest} {'comes closest, with' if len(gaps) > 1 else 'has'} {ours}.",
    )


def _mean_by_system(results: Results, key: str) -> dict[str, float]:
    positions = shown_positions(results)
    rows = {name: system["sentences"][key] for name, system in results["systems"].items()}
    defined = {name: [row[index] for index in positions if row[index] is not None] for name, row in rows.items()}
    return {name: fmean(values) for name, values in defined.items() if values}


def _shared_objects(results: Results) -> Finding | None:
    if not (means := _mean_by_system(results, "dice")):
        return None
    where = "averaged over positions" if len(shown_positions(results)) > 1 else "for the first sentence"
    return Finding(
        f"Overlap with the objects of the reference's sentence is {_range(means, '.2f')}.",
        f"This is Dice's coefficient, {where}: 1 means the same objects at the same point in the text.",
    )


def _attention(results: Results) -> Finding | None:
    if not (means := _mean_by_system(results, "heatmap_r")):
        return None
    rows = [system["sentences"]["heatmap_r"] for system in results["systems"].values()]
    by_position = {index: [row[index] for row in rows if row[index] is not None] for index in shown_positions(results)}
    averages = {index: fmean(values) for index, values in by_position.items() if values}
    weakest = min(averages, key=averages.__getitem__)
    detail = "Objects tend to lie in the same parts of any image, so a high r is easy to reach."
    if len(averages) > 1:
        detail = f"It is lowest in sentence {weakest + 1}, at {averages[weakest]:.2f} over all systems. {detail}"
    return Finding(f"Where the texts look correlates with the references at r = {_range(means, '.2f')}.", detail)


def _baselines(results: Results, key: str) -> str:
    """Sentences that give the references' rate and the chance rate."""
    people = results["references"] and results["references"]["grounding"][key]
    chances = {name: system["grounding"]["chance"][key] for name, system in results["systems"].items()}
    known = {name: chance for name, chance in chances.items() if chance is not None}
    said = [] if people is None else [f"For the references it is {people:.0%}."]
    return " ".join([*said, *([f"Against another image it is {_range(known, '.0%')}."] if known else [])])


def _linking(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "grounding_rate")):
        return None
    return Finding(
        f"{_range(rates, '.0%')} of noun phrases link to an object in the image.",
        f"{_baselines(results, 'grounding_rate')} A phrase without a link need not be wrong.".strip(),
    )


def _hallucination(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "hallucination_rate")):
        return None
    detail = f"{_baselines(results, 'hallucination_rate')} An object that was missed counts against the text too."
    detail += _leads(results, "hallucination_rate", sorted(rates, key=rates.__getitem__), "lower than")
    return Finding(f"{_range(rates, '.0%')} of the phrases that can be checked are unsupported.", detail.strip())


def _leads(results: Results, metric: str, best_first: list[str], relation: str) -> str:
    """A sentence for each system that differs significantly from some that come after it."""
    tests = [row for row in results["grounding_comparisons"] if row["metric"] == metric]
    pairs = [{row["first"], row["second"]} for row in tests if row["significant"]]
    pairs = [pair for pair in pairs if not pair & often_silent(results)]
    behind = {
        name: [other for other in best_first[at:] if {name, other} in pairs] for at, name in enumerate(best_first)
    }
    return "".join(f" {name} is significantly {relation} {listed(some)}." for name, some in behind.items() if some)


def _recall(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "object_recall")):
        return None
    best_first = sorted(rates, key=rates.__getitem__, reverse=True)
    detail = _baselines(results, "object_recall") + _leads(results, "object_recall", best_first, "ahead of")
    return Finding(f"The texts name {_range(rates, '.0%')} of the kinds of object in the image.", detail.strip())


def _order(results: Results) -> Finding | None:
    if not (scores := _values(results, "structure", "sentence_order")):
        return None
    people = results["references"] and results["references"]["structure"]["sentence_order"]
    detail = "Chance is 50%" + ("" if people is None else f", and the references reach {people:.0%}")
    return Finding(
        f"A text's order of sentences scores above {_range(scores, '.0%')} of its reorderings.",
        f"{detail}. The score is fitted on {results['settings']['order_paragraphs']:,} paragraphs.",
    )
