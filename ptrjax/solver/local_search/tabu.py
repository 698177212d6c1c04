"""Tabu search on a job shop's critical path.

A block is a run of critical operations on one machine. A move takes one of them to an end of its block, or an end into
the block (N7; Zhang et al., 2007), and is judged by the longest path through what it moves.

Whatever is done forwards in time is also done backwards, so arrays have a first axis `side`: 0 looks towards the
schedule's start, and 1 towards its end. The operation N stands for none.
"""

from typing import NamedTuple

import numpy as np

from ptrjax.solver.local_search.loops import below, entry, inlined, inner

_REACH = 32  # the most operations that a move passes
_SHORTEST_TENURE, _TENURE_SPREAD = 3, 6
_NEVER = 2**62
STEP, IMPROVED, BEST = range(3)  # in `Search.counts`


class Search(NamedTuple):
    """A schedule of N operations, and what the search remembers.

    Attributes:
        durations: [N + 1], above 0 but for the last.
        jobs: [N], each operation's job.
        on_job: [2, N + 1], the neighbour on each side in its job.
        on_machine: the same, on its machine.
        lengths: [2, N + 1], the longest path on each side, with the operation itself.
        order: [N], the operations in an order that keeps to every job and machine.
        ranks: [N], their places in it.
        best: `order`, as it was for the best schedule.
        tabu: [N, jobs], the step until which an operation may not go before that job's on its machine.
        counts: the steps made, the step that found the best schedule, and that schedule's makespan.
        scratch: [3, N + 1], whose last row is 0 between moves.
        random: the state of `loops.uniform`.
    """

    durations: np.ndarray
    jobs: np.ndarray
    on_job: np.ndarray
    on_machine: np.ndarray
    lengths: np.ndarray
    order: np.ndarray
    ranks: np.ndarray
    best: np.ndarray
    tabu: np.ndarray
    counts: np.ndarray
    scratch: np.ndarray
    random: np.ndarray


def begin(machines: np.ndarray, durations: np.ndarray, order: np.ndarray, random: np.ndarray) -> Search:
    """A search from `order`. The shop's arrays are [jobs, machines], and operations count along their rows."""
    size, numbers = len(order), np.arange(len(order))
    jobs = numbers // machines.shape[1]

    def links(rows: np.ndarray) -> np.ndarray:
        found = np.full((2, size + 1), size, np.uint16)
        found[0, rows[:, 1:]], found[1, rows[:, :-1]] = rows[:, :-1], rows[:, 1:]
        return found

    by_machine = order[machines.ravel()[order].argsort(kind="stable")].reshape(machines.shape[::-1])
    return Search(
        np.append(durations, 0),
        jobs,
        links(numbers.reshape(machines.shape)),
        links(by_machine),
        np.zeros((2, size + 1), np.int64),
        order.astype(np.uint16),
        order.argsort(),
        order.astype(np.uint16),
        np.zeros((size, len(machines)), np.int32),
        np.array([0, 0, _NEVER]),
        np.zeros((3, size + 1), np.int64),
        random,
    )


@entry
def advance(s: Search, work: int, patience: int, bound: int) -> int:
    """Makes moves for about `work` visits to operations, and returns the work left.

    It ends early after `patience` moves without a new best, or at a makespan of `bound`.
    """
    _measure(s, 0, 0)
    _measure(s, 1, len(s.order) - 1)
    while work > 0:
        count = _critical_path(s)
        makespan = s.lengths[1, s.scratch[0, 0]]
        if makespan < s.counts[BEST]:
            s.counts[IMPROVED], s.counts[BEST] = s.counts[STEP], makespan
            for rank in range(len(s.order)):
                s.best[rank] = s.order[rank]
        if s.counts[BEST] <= bound or s.counts[STEP] - s.counts[IMPROVED] >= patience:
            break
        s.counts[STEP] += 1
        moved, passed, side, visits = _choose(s, count)
        if side >= 0:
            _move(s, moved, passed, side)
        work -= len(s.order) + visits
    return work


@inlined
def _measure(s: Search, side: int, rank: int) -> None:
    """Brings one side's lengths up to date, from this rank on."""
    lengths, on_job, on_machine = s.lengths[side], s.on_job[side], s.on_machine[side]
    for i in range(rank + 1 if side else len(s.order) - rank):
        x = s.order[np.uint64(rank - i if side else rank + i)]
        lengths[x] = max(lengths[on_job[x]], lengths[on_machine[x]]) + s.durations[x]


@inner
def _critical_path(s: Search) -> int:
    """Writes one, chosen at random, in the first row of `scratch`, and returns its length."""
    size, tails = len(s.order), s.lengths[1]
    x, longest, ties = size, 0, 0
    for first in range(0, size, size // s.tabu.shape[1]):
        if tails[first] >= longest:
            ties = ties + 1 if tails[first] == longest else 1
            x, longest = (first, tails[first]) if below(s.random, ties) == 0 else (x, longest)
    count = 0
    while x != size:
        s.scratch[0, count] = x
        count += 1
        a, b = s.on_job[1, x], s.on_machine[1, x]
        x = a if tails[a] > tails[b] or (tails[a] == tails[b] and below(s.random, 2)) else b
    return count


@inner
def _choose(s: Search, count: int) -> tuple[int, int, int, int]:
    """The best move that is not tabu, or else any, as `_move` takes it; and the work that choosing took."""
    path, first = s.scratch[0], 0
    chosen, least, ties, visits = (0, 0, -1), _NEVER, 0, 0
    while first < count:
        last = first
        while last + 1 < count and s.on_machine[1, path[last]] == path[last + 1]:
            last += 1
        # Only a new first or last operation can shorten a block, and not at the schedule's own start or end.
        for end in range(2):
            if (last == count - 1) if end else (first == 0):
                continue
            for span in range(1, min(last - first, _REACH) + 1):
                if end and first > 0 and span == last - first:
                    continue  # it was tried from the other end
                low = last - span if end else first
                for side in range(int(span == 1), 2):
                    moved, passed = (path[low], path[low + span]) if side else (path[low + span], path[low])
                    if not _is_safe(s, moved, passed, side):
                        continue
                    length, is_tabu = _estimate(s, moved, passed, side)
                    length = _NEVER if is_tabu and length >= s.counts[BEST] else length
                    visits += 4 * span + 8
                    if length <= least:
                        ties = ties + 1 if length == least else 1
                        chosen, least = (moved, passed, side) if below(s.random, ties) == 0 else chosen, length
        first = last + 1
    return (*chosen, visits)


@inlined
def _is_safe(s: Search, moved: int, passed: int, side: int) -> bool:
    """Whether the move surely makes no cycle: no path leads from the next operation of `moved`'s job to `passed`."""
    x, ahead, behind = s.on_job[side, moved], s.lengths[side], s.lengths[1 - side]
    return bool(ahead[x] - s.durations[x] <= ahead[passed] or behind[x] >= behind[passed] - s.durations[passed])


@inlined
def _estimate(s: Search, moved: int, passed: int, side: int) -> tuple[int, bool]:
    """The longest path through the operations that a move reorders, and whether it undoes a recent one."""
    ahead, behind = s.lengths[side], s.lengths[1 - side]
    x, end, longest, is_tabu = moved, behind[s.on_machine[1 - side, moved]], 0, False
    while x != passed:
        x = s.on_machine[side, x]
        end = max(end, behind[s.on_job[1 - side, x]]) + s.durations[x]
        longest = max(longest, end + ahead[s.on_job[side, x]])
        is_tabu |= (s.tabu[x, s.jobs[moved]] if side else s.tabu[moved, s.jobs[x]]) > s.counts[STEP]
    end = max(end, behind[s.on_job[1 - side, moved]]) + s.durations[moved]
    return max(longest, end + max(ahead[s.on_job[side, moved]], ahead[s.on_machine[side, passed]])), is_tabu


@inner
def _move(s: Search, moved: int, passed: int, side: int) -> None:
    """Takes `moved` towards `side` along its machine, to just beyond `passed`."""
    onward, back = s.on_machine[side], s.on_machine[1 - side]
    x, until = moved, s.counts[STEP] + _SHORTEST_TENURE + below(s.random, _TENURE_SPREAD)
    while x != passed:
        x = onward[x]
        s.tabu[(moved, s.jobs[x]) if side else (x, s.jobs[moved])] = until
    onward[back[moved]], back[onward[moved]] = onward[moved], back[moved]
    onward[moved], back[moved] = onward[passed], passed
    back[onward[passed]] = moved
    onward[passed] = moved

    # In the order, it carries along all that depends on it and stands between the two.
    carried, is_carried, count = s.scratch[1], s.scratch[2], 0
    start, stop, direction = s.ranks[moved], s.ranks[passed], 2 * side - 1
    free = start
    for i in range(abs(stop - start) + 1):
        x = s.order[start + i * direction]
        if x == moved or is_carried[s.on_job[1 - side, x]] or is_carried[back[x]]:
            carried[count], is_carried[x] = x, 1
            count += 1
        else:
            s.order[free], s.ranks[x] = x, free
            free += direction
    for x in carried[:count]:
        s.order[free], s.ranks[x], is_carried[x] = x, free, 0
        free += direction
    _measure(s, 0, min(start, stop))
    _measure(s, 1, max(start, stop))
