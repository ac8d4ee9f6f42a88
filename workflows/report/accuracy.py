"""One cell of an MNP table."""

from numeracy.workflows.report.document import Published, Score
from numeracy.workflows.report.estimates import Estimate, share
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.pooling import Pool
from numeracy.workflows.report.saved import hits_if_sound
from numeracy.workflows.report.significance import design_effect

FREQUENT = "frequent"


def state_of(pool: Pool) -> str:
    return "fine-tuned" if pool.first.fine_tuned else "pretrained"


def tolerance(error: int) -> str:
    return f"≤ {error}%" if error else "exact"


def accuracy(
    pool: Pool, system: str, top: int, error: int, subset: str = "", published: Published | None = None
) -> Score | None:
    def key(system: str) -> str:
        return f"{subset}/{system}/top{top}_err{error}".lstrip("/")

    def of_run(run: Run) -> Estimate:
        effect = 1.0
        if (hits := hits_if_sound(run)) and subset in hits.subsets:
            # A system whose predictions are not saved borrows kNN's design effect.
            right, inside = (
                hits.of(system if system in hits.by_system else "knn", top, error),
                hits.subsets[subset],
            )
            effect = design_effect(right[inside], hits.passages[inside])
        return share(run.score(key(system)), run.count(subset), effect)

    if not pool.has(key(system)):
        return None
    majority = pool.first.score(key(FREQUENT)) if system != FREQUENT and pool.has(key(FREQUENT)) else None
    return Score(pool.estimate(of_run), published, majority)
