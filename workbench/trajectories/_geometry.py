"""Which features are near which points, without setting every point against every feature.

`Layouts.index` calls `build_index` for each kind of feature, and `Place.near` searches the result
with `worth_searching` and `find_pairs`. Features are sorted along x, so a search goes left and
right from a point until none can be near.

Terms:
    form: a feature is a fixed POINT, the TRACK of a moving point, a LINE or a REGION. Lines and
        regions lie in the x-y plane and stand at every height.
    box: the least box along the axes that holds a feature. Axes that the data lack are 0.
    group: group 0 has the features that every stimulus shares, and group k those of the stimulus
        with the code k alone. A point meets group 0 and its own stimulus's group.
    pair: a point with a feature that is within reach of it.
    wall: 1 if regions keep points inside, -1 if they keep them out, and else 0. A point on the
        wrong side is *past* the wall.
    outline: a line, or a region's edge. `outline_trees` stores each as a tree of its pieces, in
        consecutive rows of `nodes`. `from_outline` gives the vector from there to a point.

`kernel` and `subroutine` compile a function with Numba. `ROUNDING` is a factor just over 1.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.lib.recfunctions import unstructured_to_structured

from workbench._support.arrays import Bools, Floats, Ints, offsets_of, owners
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories._outlines import NODE, ROUNDING, from_outline, outline_trees

PAIRS = 2**15  # found at a time, so that memory stays flat
# `_near_boxes` saves time for up to about so many features, and from about so many points.
FEW_FEATURES = 32
MANY_POINTS = 1000
POINT, TRACK, LINE, REGION = range(4)
FEATURE = np.dtype(
    [
        *((f"{end}_{axis}", float) for end in ("low", "high") for axis in "xyz"),  # its box
        ("highest_x", float),  # the highest `high_x` so far in its group
        ("form", int),
        ("first", int),  # its rows of `Index.tracks`, or of `Index.nodes` if it has an outline
        ("stop", int),
    ]
)


class Index(NamedTuple):
    """The features of one kind, ready to be searched."""

    groups: Ints  # where each group starts in `features`, and then where the last one ends
    features: np.ndarray  # `FEATURE` records; each group is sorted by `low_x`
    tracks: Floats  # rows of (time, x, y, z)
    nodes: np.ndarray  # the trees of lines and regions, as in `_outlines`
    most: int  # the most features that one point meets
    low: Floats  # (feature, 3): the lowest corner of each box, which is where a fixed point is

    @property
    def regions(self) -> Bools:
        """Which features have an inside."""
        return self.features["form"] == REGION

    @property
    def fixed_points(self) -> bool:
        """Whether all the features are fixed points."""
        return not self.features["form"].any()


def build_index(groups: Sequence[Sequence[Any]], everywhere: bool = False) -> Index:
    """The index of groups of `Feature`.

    A feature has a (time, axis) `track`, with one row if it is fixed, and a Shapely `shape` if it
    is a line or a region. With `everywhere`, each region's box is infinite, so that no search
    skips it. A wall that keeps points inside needs that, since a point may be far past it.
    """
    features = [feature for group in groups for feature in group]
    counts = np.array(list(map(len, groups)))
    tracks, rows = _tracks(features)
    first, stop = np.array([rows[:-1], rows[1:]])
    low = np.minimum.reduceat(tracks[:, 1:], first)
    high = np.maximum.reduceat(tracks[:, 1:], first)
    form = np.where(stop - first > 1, TRACK, POINT)

    # So far every feature was taken as a point. Lines and regions now get their own box, which is
    # infinite along z, and their `first` and `stop` are changed to rows of `nodes`.
    nodes = np.zeros(0, NODE)
    if drawn := [k for k, feature in enumerate(features) if feature.shape is not None]:
        shapes = np.array([features[k].shape for k in drawn])
        _, once, which = np.unique(list(map(id, shapes)), return_index=True, return_inverse=True)
        nodes, roots = outline_trees(shapes[once])  # stimuli that share a shape share its tree
        first[drawn] = roots[which]
        stop[drawn] = roots[which + 1]
        is_region = shapely.area(shapes) > 0
        form[drawn] = np.where(is_region, REGION, LINE)
        bounds = shapely.bounds(shapes)
        bounds[is_region & everywhere] = [-np.inf, -np.inf, np.inf, np.inf]
        low[drawn] = np.insert(bounds[:, :2], 2, -np.inf, axis=1)
        high[drawn] = np.insert(bounds[:, 2:], 2, np.inf, axis=1)

    offsets = offsets_of(counts)  # where each group starts, and then where the last one ends
    group = owners(offsets)  # for each feature, the number of its group
    order = np.lexsort([low[:, 0], group])
    low, high, spans = (each[order] for each in (low, high, np.column_stack([form, first, stop])))
    # A search to the left may stop once all the boxes that remain end too far left, which this
    # running maximum shows. For fixed points alone (POINT is 0) it is their sorted x itself.
    highest_x = high[:, 0]
    if form.any():
        highest_x = pd.Series(highest_x).groupby(group).cummax()
    records = unstructured_to_structured(np.column_stack([low, high, highest_x, spans]), FEATURE)
    most = int(counts[0] + counts[1:].max(initial=0))
    return Index(offsets, records, tracks, nodes, most, low)


def _tracks(features: Sequence[Any]) -> tuple[Floats, Ints]:
    """Every feature's rows of (time, x, y, z), and their offsets. One that is fixed has one row."""
    offsets = offsets_of(np.array([len(feature.track) for feature in features]))
    tracks = np.zeros((offsets[-1], 4))
    if features:
        position = np.concatenate([feature.track for feature in features])
        tracks[:, 1 : 1 + position.shape[1]] = position
    for start, stop, feature in zip(offsets, offsets[1:], features, strict=False):
        if feature.times is not None:
            tracks[start:stop, 0] = feature.times
    return tracks, offsets


def worth_searching(index: Index, axes: Floats, stimulus: Ints, reach: float) -> Ints:
    """The indices of the (axis, point) points that may have a feature within `reach`.

    `stimulus` has one code for all the points, or one for each.
    """
    dims, n = axes.shape
    if n < MANY_POINTS or index.most > FEW_FEATURES or reach == np.inf:
        return np.arange(n)
    y = axes[1] if dims > 1 else np.zeros(n)
    stimulus = np.full(n, stimulus)
    return np.flatnonzero(_near_boxes(axes[0], y, stimulus, reach, index.groups, index.features))


@kernel
def _near_boxes(
    x: Floats, y: Floats, stimulus: Ints, reach: float, groups: Ints, features: np.ndarray
) -> Bools:
    """Which points are within `reach` of some feature's box along both x and y.

    Most points are near no feature. Where features are few, it is quicker to rule those points
    out first: the innermost loop has no branches, so the processor tests several at once.
    """
    reach *= ROUNDING
    near = np.zeros(x.size, np.bool_)
    start = 0
    while start < x.size:
        code = stimulus[start]
        stop = start
        while stop < x.size and stimulus[stop] == code:
            stop += 1
        for group in _groups_met(code):
            for k in range(groups[group], groups[group + 1]):
                box = features[k]
                left = box.low_x - reach
                right = box.high_x + reach
                bottom = box.low_y - reach
                top = box.high_y + reach
                # Unsigned indices spare the test for a negative one, which would be a branch.
                for i in range(np.uint64(start), np.uint64(stop)):
                    near[i] |= (left <= x[i]) & (x[i] <= right) & (bottom <= y[i]) & (y[i] <= top)
        start = stop
    return near


@kernel
def find_pairs(
    rows: Ints,
    axes: Floats,
    time: Floats,
    stimulus: Ints,
    reach: float,
    wall: int,
    nearest: bool,
    groups: Ints,
    features: np.ndarray,
    tracks: Floats,
    nodes: np.ndarray,
    most: int,
    found: Ints,
    vectors: Floats,
) -> tuple[int, int]:
    """Pair the points `rows` with features, until there is no more room in `found` and `vectors`.

    `axes` is (axis, point). `time` and `stimulus` have one value for all the points, or one for
    each. The five arguments from `groups` on are an `Index`'s. A point that is past a `wall` is
    paired however far it is. With `nearest`, a point has at most one pair.

    Each pair fills a column. In `found` that is the point, the feature's number among those that
    the point meets, and whether the point is past. In `vectors` it is the x, y and z of the vector
    from the feature to the point, and its squared length.

    Returns:
        How many of the `rows` were searched, and how many pairs were found.
    """
    dims = len(axes)
    low_x = features["low_x"]
    count = 0
    for searched, i in enumerate(rows):
        if count + most > found.shape[1]:
            return searched, count
        x = axes[0, i]
        y = axes[1, i] if dims > 1 else 0.0
        z = axes[2, i] if dims > 2 else 0.0
        limit = reach
        first_pair = count
        for group in _groups_met(stimulus[min(i, stimulus.size - 1)]):
            first = groups[group]
            stop = groups[group + 1]
            # `middle` is the last feature that starts left of the point, and `ahead` the next one
            # to try. The order is middle, middle - 1, ..., and then middle + 1, middle + 2, ...
            middle = ahead = _last_up_to(low_x, first, stop, x)
            direction = -1
            while first < stop:  # this only skips an empty group; the `break` ends any other
                # Go left from the point until no feature can be near, and then right.
                if direction < 0 and (ahead < first or x - features[ahead].highest_x > limit):
                    ahead = middle + 1
                    direction = 1
                if direction > 0 and (ahead >= stop or features[ahead].low_x - x > limit):
                    break
                k = ahead
                ahead += direction

                # The vector from the feature's box, which for a fixed point is the answer.
                feature = features[k]
                dx = x - min(max(x, feature.low_x), feature.high_x)
                dy = y - min(max(y, feature.low_y), feature.high_y)
                dz = z - min(max(z, feature.low_z), feature.high_z)
                squared = dx**2 + dy**2 + dz**2
                if not squared <= limit**2:  # a lost point is NaN, and goes too
                    continue
                past = False
                if feature.form != POINT:
                    if feature.form == TRACK:
                        now = time[min(i, time.size - 1)]
                        dx, dy, dz = _from_track(tracks, feature, now, x, y, z)
                    else:
                        dx, dy, past = _from_shape(nodes, feature, x, y, limit, wall)
                    squared = dx**2 + dy**2 + dz**2
                    if not (past or squared <= limit**2):
                        continue

                if nearest:  # this pair replaces the last, and only a nearer one can follow
                    count = first_pair
                    limit = np.sqrt(squared)
                found[0, count] = i
                # The shared features, of which there are groups[1], are numbered first.
                found[1, count] = k - first + (groups[1] if group else 0)
                found[2, count] = past
                vectors[0, count] = dx
                vectors[1, count] = dy
                vectors[2, count] = dz
                vectors[3, count] = squared
                count += 1
    return rows.size, count


@subroutine
def _groups_met(code: int) -> range:
    """The shared group, and then the group of the stimulus with this code, if that is another."""
    return range(0, code + 1, max(code, 1))  # the code 3 gives 0 and 3; the code 0 gives 0 alone


@subroutine
def _from_shape(
    nodes: np.ndarray, feature: Any, x: float, y: float, reach: float, wall: int
) -> tuple[float, float, bool]:
    """The vector to a point from a line or a region, and whether the point is past the `wall`.

    Inside a region the vector is 0, unless the region is a wall, when it is from the edge.
    """
    is_region = feature.form == REGION
    # `from_outline` always knows whether the point is inside, but its vector is exact only within
    # the reach that it is given, and a small reach is quicker. So a region is tried first with a
    # finite one, and is searched again in full only if the vector is needed and lay beyond that.
    tried = 0.0 if is_region and np.isinf(reach) else reach
    dx, dy, inside = from_outline(nodes, feature.first, feature.stop, x, y, tried)
    if inside and not wall:
        return 0.0, 0.0, False
    past = is_region and wall == (-1 if inside else 1)
    if (past or tried < reach) and dx**2 + dy**2 > tried**2:
        dx, dy, _ = from_outline(nodes, feature.first, feature.stop, x, y, np.inf)
    return dx, dy, past


@subroutine
def _from_track(
    tracks: Floats, feature: Any, time: float, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """The vector to a point from a moving feature, which waits at the ends of its track."""
    k = _last_up_to(tracks[:, 0], feature.first, feature.stop - 1, time)
    t0, x0, y0, z0 = tracks[k]
    t1, x1, y1, z1 = tracks[k + 1]
    share = min(max((time - t0) / max(t1 - t0, 1e-300), 0.0), 1.0)
    return x - (x0 + share * (x1 - x0)), y - (y0 + share * (y1 - y0)), z - (z0 + share * (z1 - z0))


@subroutine
def _last_up_to(keys: Floats, first: int, stop: int, value: float) -> int:
    """The index of the last of the sorted ``keys[first:stop]`` up to a value, or else `first`.

    It is a binary search without branches, and without the slice that `np.searchsorted` would take.
    """
    size = stop - first
    while size > 1:
        half = size // 2
        first += half * (keys[first + half] <= value)
        size -= half
    return first
