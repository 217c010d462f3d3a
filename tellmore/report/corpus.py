"""The report of `corpus stats`, and its summary for a terminal."""

from collections.abc import Iterator, Sequence

from tellmore.report import corpus_figures as figures
from tellmore.report.corpus_figures import KINDS
from tellmore.report.page import render_page
from tellmore.report.tables import UNDEFINED, Cell, Results, Table
from tellmore.runtime.terminal import aligned, visible

MARK = "written by tellmore corpus stats"
_CONTRASTS = {
    "embedding_similarity": "Embedding similarity",
    "jaccard_distance": "Jaccard distance",
    "jaccard_distance_of_words": "Jaccard distance without punctuation",
}
_SIZES = {
    "words": ("Words", ".2f"),
    "word_length": ("Letters per word", ".2f"),
    "characters_per_word": ("Characters per word", ".2f"),
    "vocabulary": ("Vocabulary", ","),
}
_MOST_TAGS = 20
_MOST_ARTICLES = 200


def render_corpus(results: Results) -> str:
    speech, coverage, frequencies = results["parts_of_speech"], results["coverage"], results["word_frequencies"]
    groups = list(speech["caption"]["groups"])
    tags = sorted(
        speech["description"]["tags"] | speech["caption"]["tags"],
        key=lambda tag: -sum(speech[kind]["tags"].get(tag, 0) for kind in KINDS),
    )[:_MOST_TAGS]
    drawn = {
        key: figures.distributions(
            {one: results[key][one] for one in ("matched", "shuffled")}, _CONTRASTS[key], "pairs"
        )
        for key in ("embedding_similarity", "jaccard_distance")
    }
    drawn["groups"] = figures.paired_bars(
        [name.replace("_", " ") for name in groups],
        {kind: [speech[kind]["groups"][name]["mean"] for name in groups] for kind in KINDS},
        {kind: [speech[kind]["groups"][name]["interval"] for name in groups] for kind in KINDS},
    )
    drawn["tags"] = figures.paired_bars(
        tags, {kind: [speech[kind]["tags"].get(tag, 0) for tag in tags] for kind in KINDS}
    )
    drawn |= {key: figures.ngram_bars(results[key]) for key in ("bigrams", "trigrams")}
    if frequencies["words"]:
        drawn["words"] = figures.word_scatter(frequencies)
    if coverage:
        shares = {"with a caption": coverage["caption"], "with alt text": coverage["alt_text"]}
        drawn["coverage"] = figures.distributions(shares, "Share of an article's images", "articles")
    return render_page(
        "corpus.html",
        mark=MARK,
        results=results,
        figures=drawn,
        headline=_headline(results),
        table_1=_table_1(results),
        contrasts=_contrasts(results),
        speech=_speech(results),
        articles=coverage and _articles(coverage["articles"]),
    )


def corpus_summary(results: Results) -> str:
    """The main figures beside the paper's."""
    table = _headline(results)
    rows = [["", "", "95% interval", table.columns[1]]]
    rows += [[label, ours.text, ours.detail, paper.text] for label, (ours, paper) in table.rows]
    return "\n".join([*aligned(rows, numbers=True), *(visible(f"Note: {note}") for note in results["notes"])])


def _estimate(value: Results, form: str) -> Cell:
    low, high = value["interval"]
    return Cell(f"{value['mean']:{form}}", f"{low:{form}} to {high:{form}}")


def _p(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"{value:.4f}"


def _headline(results: Results) -> Table:
    rows = [(label, [ours, Cell(paper)]) for label, ours, paper in _main_figures(results, results["paper"])]
    explanation = "With 95% bootstrap intervals. The paper's figures are for all of Concadia, whatever this corpus is."
    return Table("Beside the paper", explanation, ["This corpus", "Concadia paper"], rows)


def _main_figures(results: Results, paper: Results) -> Iterator[tuple[str, Cell, str]]:
    ours, theirs = results["table_1"]["all"], paper["table_1"]["all"]
    yield "Pairs", Cell(f"{ours['pairs']:,}"), f"{theirs['pairs']:,}"
    for kind in KINDS:
        yield f"Words in a {kind}", Cell(f"{ours[kind]['words']:.2f}"), f"{theirs[kind]['words']:.2f}"
    for key in ("embedding_similarity", "jaccard_distance"):
        name, found = _CONTRASTS[key], results[key]
        yield f"{name}, matched", _estimate(found["matched"], ".3f"), str(paper.get(key, UNDEFINED))
        yield f"{name}, shuffled", _estimate(found["shuffled"], ".3f"), UNDEFINED
        yield f"{name}, Kolmogorov-Smirnov p", Cell(_p(found["ks_p"])), f"< {paper['ks_p_below']}"
    for kind in KINDS:
        share = results["parts_of_speech"][kind]["groups"]["proper_nouns"]
        yield f"Proper nouns in {kind}s", _estimate(share, ".1%"), f"> {paper['proper_nouns_above'][kind]:.0%}"
    if coverage := results["coverage"]:
        for key, label in (("caption", "a caption"), ("alt_text", "alt text")):
            yield f"An article's images with {label}", _estimate(coverage[key], ".1%"), f"{paper['coverage'][key]:.0%}"
    if classifier := results["classifier"]:
        learned = classifier["pairs"]["train"] + classifier["pairs"]["validation"]
        yield "Classifier, accuracy on held-out pairs", _estimate(classifier["test"], ".1%"), f"{paper['accuracy']:.1%}"
        yield "Classifier, pairs trained on", Cell(f"{learned:,}"), f"{paper['table_1']['train']['pairs']:,}"


def _table_1(results: Results) -> Table:
    columns = results["table_1"] | {f"Paper: {name}": row for name, row in results["paper"]["table_1"].items()}

    def cells(values: Sequence[float | None], form: str) -> list[Cell]:
        return [Cell(UNDEFINED if value is None else f"{value:{form}}") for value in values]

    rows = [(key.capitalize(), cells([row[key] for row in columns.values()], ",")) for key in ("pairs", "articles")]
    for key, (label, form) in _SIZES.items():
        rows += [(f"{label}, {kind}s", cells([row[kind].get(key) for row in columns.values()], form)) for kind in KINDS]
    explanation = (
        "A word is a run of letters or digits, in lower case. Characters per word counts spaces and punctuation too, "
        "which comes close to the paper's word length."
    )
    return Table("Table 1", explanation, list(columns), rows)


def _contrasts(results: Results) -> Table:
    rows = [
        (
            name,
            [
                *(_estimate(found[one], ".3f") for one in ("matched", "shuffled")),
                Cell(f"{found['ks_statistic']:.3f}"),
                Cell(_p(found["ks_p"])),
            ],
        )
        for name, found in ((name, results[key]) for key, name in _CONTRASTS.items())
    ]
    explanation = "Means with 95% bootstrap intervals, and the two-sample Kolmogorov-Smirnov test."
    return Table("Matched against shuffled pairs", explanation, ["Matched", "Shuffled", "D", "p"], rows)


def _speech(results: Results) -> Table:
    groups = {kind: results["parts_of_speech"][kind]["groups"] for kind in KINDS}
    rows = [
        (name.replace("_", " ").capitalize(), [_estimate(groups[kind][name], ".1%") for kind in KINDS])
        for name in groups["caption"]
    ]
    explanation = "Shares of all tokens, with 95% bootstrap intervals. spaCy tags them here, and NLTK did in the paper."
    return Table("Word classes", explanation, ["Descriptions", "Captions"], rows)


def _articles(articles: Sequence[Results]) -> Table:
    shown = sorted(articles, key=lambda article: -article["images"])[:_MOST_ARTICLES]
    rows = [
        (
            one["article_id"] or UNDEFINED,
            [Cell(f"{one['images']:,}"), Cell(f"{one['caption']:.0%}"), Cell(f"{one['alt_text']:.0%}")],
        )
        for one in shown
    ]
    explanation = f"The {len(shown):,} of {len(articles):,} with the most images. results.json has them all."
    return Table(
        "Each article", explanation if len(shown) < len(articles) else "", ["Images", "Caption", "Alt text"], rows
    )
