"""The lists that the page can show: filtered, sorted, re-ranked or sampled."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Indices
from skysift.errors import SkysiftError
from skysift.review.population_map import select_area_rows
from skysift.review.session import BadRequestError, ReviewSession
from skysift.runs.labels import Annotation
from skysift.runs.population.orders import NO_NOVELTY_REASON, TAG_PREFIX, matches_label
from skysift.search.flags import Flag, flag_names

type Query = Mapping[str, str]

FLAGS = {flag_names(flag)[0]: int(flag) for flag in Flag}
_NEIGHBOUR_COUNT = 300


class CandidateList(NamedTuple):
    """Row indices in order, and a sentence about them."""

    order: Indices
    description: str


def make_list(session: ReviewSession, query: Query) -> CandidateList:
    """Return the list that ``query`` specifies."""
    builders = {
        "ranked": _list_by_rank,
        "unusual": _list_by_novelty,
        "population": _list_map_area,
        "learned": _list_by_relevance,
        "alike": _list_nearest_neighbours,
        "sample": _list_sample,
    }
    return _get_query_choice(builders, query, "list", "ranked")(session, query)


def _get_query_choice[Choice](
    choices: Mapping[str, Choice], query: Query, name: str, default: str = ""
) -> Choice:
    key = query.get(name) or default
    if key not in choices:
        raise BadRequestError(f"unknown {name} {key!r}")
    return choices[key]


def _list_by_rank(session: ReviewSession, query: Query) -> CandidateList:
    table = session.table
    # Images differ in pixel size, so the angular size is the primary key where it is known.
    sort_keys = {
        "rank": [table["rank"]],
        "size": [-table["size"], -table["size_arcsec"]],
        "snr": [-table["snr"]],
        "ra": [table["ra"]],
        "name": [session.names],
    }
    order = np.lexsort([np.asarray(key) for key in _get_query_choice(sort_keys, query, "sort", "rank")])
    order = order[(_compute_filter_mask(session, query) & _compute_label_mask(session, query))[order]]
    card_count = np.count_nonzero(session.get_card_mask())
    is_filtered = len(order) < card_count
    return CandidateList(order, f"{len(order):,} of {card_count:,} candidates match." if is_filtered else "")


def _list_by_novelty(session: ReviewSession, query: Query) -> CandidateList:
    if np.isnan(session.population.novelty).all():
        return CandidateList(np.empty(0, np.intp), f"This run has no novelty: {NO_NOVELTY_REASON}.")
    order = session.population.order_by_novelty()
    order = order[(_compute_filter_mask(session, query) & _compute_label_mask(session, query))[order]]
    return CandidateList(
        order, f"{len(order):,} candidates, the least like the others first. Open one to see why."
    )


def _list_map_area(session: ReviewSession, query: Query) -> CandidateList:
    order = select_area_rows(session, query)
    location = "in the selected area" if query.get("area") else "on the map"
    return CandidateList(order, f"Objects with significant structure {location}: {len(order):,}.")


def _list_by_relevance(session: ReviewSession, query: Query) -> CandidateList:
    target = query.get("target", "interesting")
    result = session.rerank_candidates(target, query.get("author", ""))
    order = result.order[_compute_filter_mask(session, query)[result.order]]
    count_text = (
        f"{len(order):,} of {len(result.order):,}" if len(order) < len(result.order) else f"{len(order):,}"
    )
    tag = target.removeprefix(TAG_PREFIX)
    target_text = f"labelled {target}" if tag == target else f"tagged “{tag}”"
    description = f"{count_text} unlabelled candidates, "
    uses_novelty = target == "interesting" and not np.isnan(session.population.novelty).all()
    if not result.positive_count:
        basis = "novelty" if uses_novelty else "score"
        return CandidateList(order, f"{description}in order of {basis}: no picture is {target_text} yet.")
    description += f"ordered by likeness to the {result.positive_count:,} {target_text}"
    description += (
        f" and unlikeness to the other {result.negative_count:,}." if result.negative_count else "."
    )
    if uses_novelty:
        description += " Novelty counts too, and a few are chosen for being unlike all before them."
    return CandidateList(order, description)


def _list_nearest_neighbours(session: ReviewSession, query: Query) -> CandidateList:
    name = query.get("like", "")
    if name not in session.indices:
        raise BadRequestError(f"there is no candidate called {name[:80]!r}")
    neighbours = session.population.find_neighbours(session.indices[name], _NEIGHBOUR_COUNT)
    description = (
        f"{name}, then its nearest look-alikes." if len(neighbours) else f"{name} has no look-alikes."
    )
    return CandidateList(np.append(session.indices[name], neighbours), description)


def _list_sample(session: ReviewSession, query: Query) -> CandidateList:
    description = "A random sample from both sides of the cut. Scores are hidden until you label."
    return CandidateList(session.sample.order, description)


def _compute_filter_mask(session: ReviewSession, query: Query) -> NDArray[np.bool_]:
    is_selected, flags = np.asarray(session.table["is_complex"]), np.asarray(session.table["flags"])
    cuts = {"": np.ones_like(is_selected), "selected": is_selected, "below": ~is_selected}
    mask = _get_query_choice(cuts, query, "cut") & session.get_card_mask()
    if flag := query.get("flag"):
        mask = mask & (flags == 0 if flag == "none" else flags & _get_query_choice(FLAGS, query, "flag") > 0)
    if match := query.get("match"):
        kind, _, name = match.partition(":")
        expected = _get_query_choice({"matched": True, "unmatched": False}, {"match": kind}, "match")
        matches = session.match_cache.get_matches()
        try:
            mask = mask & (matches.compute_matched_mask([name] if name else matches.catalogues) == expected)
        except SkysiftError as error:
            raise BadRequestError(str(error)) from None
    if text := query.get("text", "").strip().casefold():
        has_text = np.array([text in name.casefold() for name in session.names.tolist()], bool)
        first_rows = session.run.row_groups.first_rows
        has_text = session.make_mask(first_rows[has_text])[first_rows]  # Any row's name finds its object.
        for index, entry in session.get_entries().items():
            has_text[index] |= any(text in value.casefold() for value in (*entry.tags, entry.note))
        mask = mask & has_text
    return mask


def _compute_label_mask(session: ReviewSession, query: Query) -> NDArray[np.bool_]:
    value, author = query.get("label", ""), query.get("author", "")
    if not value:
        return ~session.make_mask([])
    complements = {"unlabelled": "labelled", "not-mine": "mine"}
    predicates: dict[str, Callable[[Annotation], object]] = {
        "labelled": lambda item: any(entry.label for entry in item.entries.values()),
        "mine": lambda item: item.get_entry(author).label,
        "disputed": lambda item: item.needs_resolution,
    }
    if predicate := predicates.get(complements.get(value, value)):
        mask = session.make_mask(
            index for index, item in session.get_annotations().items() if predicate(item)
        )
        return ~mask if value in complements else mask
    return session.make_mask(
        i for i, entry in session.get_entries(author).items() if matches_label(entry, value)
    )
