"""After a stage has run: telling the user what it skipped, and stopping if that is too much."""

import logging

from standfirst.data.errors import StandfirstError
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.upstream import Upstream

log = logging.getLogger(__name__)

SHOWN = 5  # of a long list of warnings


class TooManyFailures(StandfirstError):
    """A stage ran to its end, but more of its rows failed than `--max-failed` allows."""


def review(stage: Stage, upstream: Upstream, changed: bool) -> None:
    """Report a stage's failed rows. A damaged image is mentioned for the first that it fails."""
    name, status = stage.name, upstream.statuses[stage.name]
    others = (other for other in upstream.statuses.values() if other is not status)
    known = {key for other in others for key in other.failures}
    fresh = [failure for key, failure in status.failures.items() if key not in known]
    lines = [f"{name} skipped {failure.name}: {failure.reason}" for failure in fresh]
    warn_each(upstream, lines, f"more were skipped by {name}")
    stage.review(upstream, changed)
    failed, wanted = len(status.failures), len(status.wanted)
    if not stage.may_all_fail and upstream.plan.options.too_many(failed, wanted):
        raise TooManyFailures(
            f"{failed:,} of {wanted:,} rows of {name} failed: see `standfirst failed`, then "
            "mend them, or go on without them with --max-failed 1"
        )


def warn_each(upstream: Upstream, lines: list[str], more: str, shown: int = SHOWN) -> None:
    """Log the first lines, and leave the rest to `standfirst failed`; or all, if it cannot know."""
    if not upstream.plan.cache.is_durable:
        shown = len(lines)
    for line in lines[:shown]:
        log.warning(line)
    if len(lines) > shown:
        log.warning(f"{len(lines) - shown:,} {more}: `standfirst failed` lists them")
