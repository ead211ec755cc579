"""Catalogue matches, as the page shows and filters them."""

from skysift.runs.crossmatch.storage import RunMatches, list_match_paths, read_matches
from skysift.runs.folder import Run

#: A card lists this many matches with each catalogue.
MAX_LISTED_MATCHES = 5


class MatchCache:
    """A run's matches, read again whenever ``skysift match`` has changed them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._cached: tuple[object, RunMatches] = ([], RunMatches({}, []))

    def get_matches(self) -> RunMatches:
        versions = [(path, path.stat().st_mtime_ns) for path in list_match_paths(self._run)]
        if versions != self._cached[0]:
            self._cached = versions, read_matches(self._run)
        return self._cached[1]


def serialise_matches(matches: RunMatches, index: int) -> list[dict[str, object]]:
    """Return the best matches of the candidate at ``index``, for each catalogue in which it has any."""
    serialised: list[dict[str, object]] = []
    for name, catalogue in matches.catalogues.items():
        if count := int(catalogue.counts[index]):
            start, names = catalogue.best_indices[index], ("name", "separation", "chance")
            columns = (
                catalogue.table[key].value[start : start + min(count, MAX_LISTED_MATCHES)].tolist()
                for key in names
            )
            rows = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
            serialised.append({"catalogue": name, "count": count, "rows": rows})
    return serialised
