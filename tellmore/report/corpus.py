"""The report of `corpus stats`, and its summary for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tellmore.report.figures import BLUE, GREEN, ORANGE, VIOLET, new_figure, short_label, svg
from tellmore.report.page import render_page
from tellmore.report.tables import UNDEFINED, Cell, Results, Table
from tellmore.runtime.terminal import aligned, visible

MARK = "written by tellmore corpus stats"
KINDS = {"description": BLUE, "caption": ORANGE}
_CONTRASTS = {
    "embedding_similarity": "Embedding similarity",
    "jaccard_distance": "Jaccard distance",
    "jaccard_distance_of_words": "Jaccard distance without punctuation",
}
_PAIRINGS = ("matched", "shuffled")
_SIZES = {
    "words": ("Words", ".2f"),
    "word_length": ("Letters per word", ".2f"),
    "characters_per_word": ("Characters per word", ".2f"),
    "vocabulary": ("Vocabulary", ","),
}
_MAX_TAGS = 20
_MAX_ARTICLES = 200
_LONGEST_LABEL = 32
_NAMED_WORDS = 30


def render_corpus(results: Results) -> str:
    """The report as one HTML page."""
    speech, coverage, frequencies = results["parts_of_speech"], results["coverage"], results["word_frequencies"]
    groups = list(speech["caption"]["groups"])
    tags = sorted(
        speech["description"]["tags"] | speech["caption"]["tags"],
        key=lambda tag: -sum(speech[kind]["tags"].get(tag, 0) for kind in KINDS),
    )[:_MAX_TAGS]
    figures = {
        key: _histograms({pairing: results[key][pairing] for pairing in _PAIRINGS}, _CONTRASTS[key], "pairs")
        for key in ("embedding_similarity", "jaccard_distance")
    }
    figures["groups"] = _paired_bars(
        [name.replace("_", " ") for name in groups],
        {kind: [speech[kind]["groups"][name]["mean"] for name in groups] for kind in KINDS},
        {kind: [speech[kind]["groups"][name]["interval"] for name in groups] for kind in KINDS},
    )
    figures["tags"] = _paired_bars(tags, {kind: [speech[kind]["tags"].get(tag, 0) for tag in tags] for kind in KINDS})
    figures |= {key: _ngram_bars(results[key]) for key in ("bigrams", "trigrams")}
    if frequencies["words"]:
        figures["words"] = _word_scatter(frequencies)
    if coverage:
        shares = {"with a caption": coverage["caption"], "with alt text": coverage["alt_text"]}
        figures["coverage"] = _histograms(shares, "Share of an article's images", "articles")
    return render_page(
        "corpus.html",
        mark=MARK,
        results=results,
        figures=figures,
        headline=_headline(results),
        table_1=_table_1(results),
        contrasts=_contrasts(results),
        speech=_speech(results),
        articles=coverage and _articles(coverage["articles"]),
    )


def corpus_summary(results: Results) -> str:
    """The main figures beside the paper's, as text for a terminal."""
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
    rows = []
    for key, name in _CONTRASTS.items():
        means = [_estimate(results[key][pairing], ".3f") for pairing in _PAIRINGS]
        rows.append((name, [*means, Cell(f"{results[key]['ks_statistic']:.3f}"), Cell(_p(results[key]["ks_p"]))]))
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
    shown = sorted(articles, key=lambda article: -article["images"])[:_MAX_ARTICLES]
    formats = {"images": ",", "caption": ".0%", "alt_text": ".0%"}
    rows = [
        (article["article_id"] or UNDEFINED, [Cell(format(article[key], spec)) for key, spec in formats.items()])
        for article in shown
    ]
    note = f"The {len(shown):,} of {len(articles):,} with the most images. results.json has them all."
    return Table("Each article", note if len(shown) < len(articles) else "", ["Images", "Caption", "Alt text"], rows)


def _histograms(distributions: Results, label: str, unit: str) -> str:
    """Two histograms, and above each its mean with the interval."""
    figure = new_figure(3.2)
    axes = figure.subplots()
    for (name, values), colour, height in zip(distributions.items(), (GREEN, VIOLET), (1.02, 1.06), strict=True):
        shares = 100 * np.array(values["histogram"]) / sum(values["histogram"])
        low, high = values["range"]
        edges, legend = np.linspace(low, high, len(shares) + 1), f"{name}: mean {values['mean']:.2f}"
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.45, label=legend)
        above: dict[str, Any] = {"color": colour, "transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(values["interval"], [height, height], lw=1.5, **above)
        axes.plot(values["mean"], height, "o", ms=5, **above)
    axes.set(xlabel=label, ylabel=f"Percent of {unit}")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return svg(figure)


def _paired_bars(labels: Sequence[str], shares: Results, intervals: Results | None = None) -> str:
    """A bar for the descriptions and one for the captions under each label."""
    figure = new_figure(max(3.2, 0.9 + 0.24 * len(labels)))
    axes = figure.subplots()
    for offset, (kind, colour) in zip((-0.2, 0.2), KINDS.items(), strict=True):
        rows = np.arange(len(labels)) + offset
        axes.barh(rows, 100 * np.array(shares[kind]), 0.4, color=colour, label=f"{kind}s")
        if intervals:
            axes.hlines(rows, *(100 * np.array(intervals[kind]).T), color="black", lw=1.2)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="Percent of tokens", ylim=(len(labels) - 0.4, -0.6))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return svg(figure)


def _ngram_bars(ngrams: Results) -> str:
    figure = new_figure(4.6)
    highest = max((row["count"] for rows in ngrams.values() for row in rows), default=1)
    for axes, (kind, colour) in zip(figure.subplots(ncols=2), KINDS.items(), strict=True):
        rows = ngrams[kind]
        axes.barh(range(len(rows)), [row["count"] for row in rows], color=colour)
        labels = [short_label(row["text"], _LONGEST_LABEL) for row in rows]
        axes.set_yticks(range(len(rows)), labels, fontsize=9, parse_math=False)
        axes.set(xlabel=f"Count in {kind}s", xlim=(0, 1.05 * highest), ylim=(max(len(rows), 1) - 0.4, -0.6))
        axes.locator_params(axis="x", integer=True, nbins=4)
    return svg(figure)


def _word_scatter(frequencies: Results) -> str:
    """Plots each word's frequency in descriptions against captions, and labels the most one-sided words."""
    figure = new_figure(6.0)
    axes = figure.subplots()
    words = sorted(frequencies["words"], key=lambda word: -abs(word["leaning"]))
    x, y = (np.array([word[kind] + 0.5 for word in words]) / (frequencies[f"{kind}_total"] or 1) for kind in KINDS)
    limits = (min(x.min(), y.min()) / 1.5, max(x.max(), y.max()) * 3)
    axes.scatter(x, y, s=7, color="#8b95a1", alpha=0.4, lw=0, rasterized=True)
    axes.plot(limits, limits, color="black", ls="--", lw=0.8)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="Share of the words of descriptions", ylabel="Share of the words of captions")
    points = (np.log(np.column_stack([x, y])) - np.log(limits[0])) / np.log(limits[1] / limits[0])
    taken: list[tuple[np.ndarray, float]] = []  # each label's centre and half its width, as fractions of the axes
    for kind, sign in zip(KINDS, (1, -1), strict=True):
        leaning = [index for index, word in enumerate(words) if sign * word["leaning"] > 0]
        for index in leaning[:_NAMED_WORDS]:
            text = short_label(words[index]["word"], _LONGEST_LABEL)
            half = 0.008 * len(text) + 0.008
            centre = points[index] + (half, 0)
            if all(
                abs(centre[0] - other[0]) > half + width or abs(centre[1] - other[1]) > 0.022 for other, width in taken
            ):
                taken.append((centre, half))
                axes.plot(x[index], y[index], "o", ms=3, color=KINDS[kind])
                style: dict[str, Any] = {"color": KINDS[kind], "fontsize": 8.5, "va": "center", "parse_math": False}
                axes.annotate(text, (x[index], y[index]), (3, 0), textcoords="offset points", **style)
    return svg(figure)
