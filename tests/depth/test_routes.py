"""The linear solver against trying every path of small random graphs."""

import random
from functools import cache

import pytest

from callframe.graphs import components
from callframe.stack_use.routes import Edge, Solution, Vertex


def random_graph(rng, size):
    def edges():
        callees = rng.sample(range(size), rng.randrange(min(size, 3) + 1))
        return [Edge(each, rng.choice([0, 0, 16, 48, 112]), 0, "call") for each in callees]

    return [Vertex(rng.choice([112, 128, 400]), edges()) for _ in range(size)]


def solve(graph, limits):
    order = components(range(len(graph)), lambda each: [edge.callee for edge in graph[each].edges])
    return Solution(graph, order, limits)


def deepest(graph, start, visits):
    """By every walk that enters no vertex more often than `visits` allows."""

    @cache
    def walk(vertex, left):
        left = (*left[:vertex], left[vertex] - 1, *left[vertex + 1 :])
        onward = (edge.offset + walk(edge.callee, left) for edge in graph[vertex].edges if left[edge.callee])
        return max([graph[vertex].frame, *onward])

    return walk(start, tuple(visits))


def total(route):
    size = 0
    while route.rest is not None:
        size += route.edge.offset * route.times if route.edge else 0
        route = route.rest
    return size + route.bytes


@pytest.mark.parametrize("seed", range(4))
def test_without_limits_it_is_the_deepest_path_without_a_cycle(seed):
    rng = random.Random(seed)
    for _ in range(100):
        graph = random_graph(rng, rng.randrange(1, 8))
        solution = solve(graph, {})
        for start, route in solution.routes.items():
            assert route.bytes == total(route) == deepest(graph, start, [1] * len(graph))
        if len(graph) <= 5:
            grows = any(
                deepest(graph, each, [5] * len(graph)) > route.bytes
                for each, route in solution.routes.items()
            )
            assert solution.cycles or not grows
        for cycle in (cycle for cycles in solution.cycles.values() for cycle in cycles):
            ring = zip(cycle.vertices, (*cycle.vertices[1:], cycle.vertices[0]), strict=True)
            offsets = [next(edge.offset for edge in graph[a].edges if edge.callee == b) for a, b in ring]
            assert cycle.bytes == sum(offsets) > 0


@pytest.mark.parametrize("heads", [1, 2])
def test_with_limits_no_walk_is_deeper_and_one_limit_is_exact(heads):
    rng, bounded = random.Random(heads), 0
    for _ in range(300):
        graph = random_graph(rng, 4)
        limits = {each: rng.randrange(1, 4) for each in rng.sample(range(4), heads)}
        solution = solve(graph, limits)
        if solution.cycles:
            continue
        bounded += 1
        for start, route in solution.routes.items():
            truth = deepest(graph, start, [limits.get(each, 7) for each in range(4)])
            assert route.bytes == total(route) >= truth
            assert heads > 1 or route.bytes == truth
    assert bounded > 50


def test_a_large_cycle_is_found_whole():
    ring = [Vertex(32, [Edge((each + 1) % 500, 16, 0, "call")]) for each in range(500)]
    solution = solve(ring, {})
    ((cycle,),) = solution.cycles.values()
    assert (len(cycle.vertices), cycle.bytes, solution.routes[0].bytes) == (500, 8000, 499 * 16 + 32)
    assert solve(ring, {0: 3}).routes[0].bytes == 2 * 8000 + 499 * 16 + 32
