"""Fits the weights and thresholds of `verify`, and writes them to tellmore/verification/calibration.json.

python benchmarks/fit_verifier.py DATA [JUDGE]

It uses `planted/fit.jsonl` and twins of one half of Flickr8k's dev captions. No image of verifier_accuracy.py is among
them. True and false claims are weighted as if a quarter of all claims were false. The thresholds are set
on the model-labelled texts alone, since Flickr8k's images are small and squashed.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from planted_errors import Planted, flickr_twins, model_labelled
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import tellmore.verification
from tellmore.features.images import picture_at
from tellmore.grounding.claims import Claim, claims_of, sentence_claims
from tellmore.records import Text
from tellmore.runtime.progress import progress
from tellmore.verification import Verifier
from tellmore.verification.calibration import Calibration

FALSE_SHARE = 0.25
MOST_ACCUSED = 0.04  # of the true claims that a thing is there, and of the other true claims
LEAST_AUC = 0.6  # below this, a form is taken to be at chance


def labelled_claims(verifier: Verifier, planted: Planted) -> Iterator[tuple[Claim, bool]]:
    """Each distinct claim of the true text, and from each twin the claim and the sentence that were changed."""
    read = verifier.read([Text(planted.text), *(Text(twin.text) for twin in planted.twins)])
    true, *twins = map(claims_of, read)
    seen = {claim.question: claim for claim in (*true, *sentence_claims(read[0], true)) if claim}
    yield from ((claim, True) for claim in seen.values())
    for twin, text, claims in zip(planted.twins, read[1:], twins, strict=True):
        changed = [claim for claim in claims if claim.focus[0] < twin.span[1] and twin.span[0] < claim.focus[1]]
        false = (*changed[:1], *sentence_claims(text, claims))
        yield from ((claim, False) for claim in false if claim and claim.question not in seen)


def fit(rows: list[tuple[dict[str, float], bool, str]]) -> tuple[dict[str, float], float]:
    """One form's weights, and their AUC on images that they were not fitted on."""
    names = list(rows[0][0])
    evidence, truth = np.array([list(row[0].values()) for row in rows]), np.array([row[1] for row in rows])
    shares = {True: (1 - FALSE_SHARE) / truth.mean(), False: FALSE_SHARE / (1 - truth.mean())}
    model = LogisticRegression(class_weight=shares, tol=1e-8, max_iter=1000)
    unseen = cross_val_predict(
        model, evidence, truth, groups=[row[2] for row in rows], cv=GroupKFold(5), method="decision_function"
    )
    model.fit(evidence, truth)
    weights = dict(zip(["bias", *names], np.round([*model.intercept_, *model.coef_[0]], 2).tolist(), strict=True))
    return weights, roc_auc_score(truth, unseen)


def main(data: str, judge: str | None = None) -> None:
    verifier, rows, true_claims = Verifier(judge), defaultdict(list), defaultdict(list)
    written = model_labelled(Path(data), "fit")
    texts = [*written, *flickr_twins(Path(data), held_out=False)]
    with progress("Gathering evidence", len(texts)) as advance:
        for planted in texts:
            labelled = list(labelled_claims(verifier, planted))
            found = verifier.evidence(picture_at(planted.image), [claim for claim, _ in labelled])
            for claim, true in labelled:
                rows[claim.form].append((found[claim.key], true, planted.image.name))
                if true and claim.form != "statement" and planted in written:
                    true_claims["object" if claim.form == "object" else "detail"].append((claim, found))
            advance(1)

    fitted = {form: fit(rows[form]) for form in sorted(rows)}
    at_chance = [form for form, (_, auc) in fitted.items() if auc < LEAST_AUC]
    weights = {form: own for form, (own, _) in fitted.items()}
    calibration = Calibration(verifier.judge.name, verifier.detector.name, {}, 0.8, at_chance, weights)
    supports = {part: [calibration.support(*pair) for pair in some] for part, some in sorted(true_claims.items())}
    below = {part: min(round(float(np.quantile(own, MOST_ACCUSED)), 2), 0.5) for part, own in supports.items()}
    calibration = replace(calibration, unsupported_below=below)
    path = Path(tellmore.verification.__file__).with_name("calibration.json")
    path.write_text(json.dumps(asdict(calibration), indent=2) + "\n")

    print("| Form | True | False | Cross-validated AUC | Weights |\n|---|---|---|---|---|")
    for form, (own, auc) in fitted.items():
        true = sum(row[1] for row in rows[form])
        print(f"| {form} | {true} | {len(rows[form]) - true} | {auc:.3f} | {own} |")
    print(f"Unsupported below {calibration.unsupported_below}")


if __name__ == "__main__":
    main(*sys.argv[1:])
