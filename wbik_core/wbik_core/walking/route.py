"""Routes over a level floor among obstacles, for a biped or a wheeled base. A route is a list of planar poses."""

import heapq
import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Box, Ground, Mesh, Obstacle
from wbik_core.collision.scene import Clearance
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.planning.space import Sliced
from wbik_core.transforms import inverse
from wbik_core.walking.footsteps import moved, relative, spatial, wrapped

CELL, MAX_NODES, GREED = 0.15, 6000, 2.0  # of the search: metres, its size, and the weight of the distance left
FINEST = 0.02  # metres that a point of the robot moves between two checks, at least
NEAR_END = 0.5  # metres from an end within which the clearance may be as small as it is there
FLOOR = 0.01  # metres over the floor up to which an obstacle is part of it
MAX_DISTANCE = 200.0  # metres
CHECK_COST, NODE_COST = 30, 60  # see `Sliced`
_HEADINGS = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))

Node = tuple[int, int, int]  # cells along the start's x and y, and eighths of a turn


class Router:
    """Finds routes along which the robot, held in one posture with what it carries, keeps clear of the obstacles.

    Args:
        seconds: How long a change `x y yaw` of the robot's frame takes, in its own axes.
        sideways: Whether the robot can move sideways.
        room: The clearance to keep beyond the collision margin, in metres.
    """

    def __init__(
        self,
        robot: Robot,
        collision: SelfCollision | None,
        seconds: Callable[[Array], float],
        *,
        sideways: bool,
        room: float,
    ) -> None:
        self._robot, self._collision, self._seconds, self._sideways, self.room = (
            robot,
            collision,
            seconds,
            sideways,
            room,
        )
        if collision:
            own = SelfCollision(shapes=collision.bind(robot).shapes, pairs=[], margin=collision.margin)
            self._scene = own.new_scene(robot)
        self._ends: list[tuple[Array, float]] = []

    def hold(self, q: Array, frame: Array, floor: float) -> None:
        """Take the posture q, in which the robot's planar frame is `frame`, and the obstacles as they are now."""
        robot, collision = self._robot, self._collision
        self._q, self._root = q.copy(), inverse(spatial(frame)) @ robot.frame_pose(q, robot.root_link)
        spread = robot.frame_positions([q], robot.link_names)[0, :, :2] - frame[:2]
        self._radius, self._ends = float(np.linalg.norm(spread, axis=1).max()) + 0.3, []
        obstacles = collision.obstacles if collision and collision.enabled else {}
        held = (*robot.link_names, *(name for name, each in obstacles.items() if each.attached_to))
        self._obstacles = {
            name: replace(each, touch_links=(*held, *each.touch_links)) if each.attached_to else each
            for name, each in obstacles.items()
            if each.attached_to or _top(each) > floor + FLOOR
        }
        if collision:
            self._scene.update(self._obstacles, q)

    def placed(self, pose: Array) -> Array:
        """The configuration of the held posture at a planar pose."""
        q = self._q.copy()
        self._robot.set_base_pose(q, spatial(pose) @ self._root)
        return q

    def nearest(self, pose: Array) -> Clearance:
        """The nearest pair at a planar pose, with the distance beyond its margin."""
        if not self._obstacles:
            return Clearance(math.inf, (), 0.0)
        found = self._scene.clearance(self.placed(pose))
        return found._replace(distance=found.distance - found.margin)

    def check_goal(self, start: Array, goal: Array) -> None:
        if math.dist(start[:2], goal[:2]) > MAX_DISTANCE:
            raise InputError(f"the goal is more than {MAX_DISTANCE:g} m away")
        if (nearest := self.nearest(goal)).distance < -1e-3:
            raise InputError(f"at the goal, {' is too near to '.join(map(repr, nearest.pair))}")

    def least_seconds(self, start: Array, goal: Array) -> float:
        """Of the route that there would be with no obstacles."""
        return self._duration([start, *self._direct_routes(start, goal)[0]])

    def route(self, start: Array, goal: Array) -> Sliced[list[Array] | None]:
        """The poses after `start`, to be joined by straight lines. None if there is no way, or none was found."""
        self._ends = [(end, self.nearest(end).distance - 2e-3) for end in (start, goal)]
        if direct := (yield from self._connect(start, goal)):
            return direct
        if (way := (yield from self._search(start, goal))) is None:
            return None
        route, index = list[Array](), 0
        while index < len(way) - 1:
            part, farthest = [way[index + 1]], index + 1
            for later in range(len(way) - 1, index + 1, -1):
                found = yield from self._connect(way[index], way[later])
                if found and self._duration([way[index], *found]) <= self._duration(way[index : later + 1]) + 1e-9:
                    part, farthest = found, later
                    break
            route, index = [*route, *part], farthest
        return route

    def _duration(self, route: list[Array]) -> float:
        halfway = ((a, b, np.array([*a[:2], a[2] + wrapped(b[2] - a[2]) / 2])) for a, b in pairwise(route))
        return sum(self._seconds(np.append(relative(mid, b)[:2], wrapped(b[2] - a[2]))) for a, b, mid in halfway)

    def _direct_routes(self, start: Array, goal: Array) -> list[list[Array]]:
        """Along the straight line, quickest first: facing the goal, backing up to it, or turning on the way."""
        if math.dist(start[:2], goal[:2]) < 1e-6:
            return [[goal]]
        bearing = math.atan2(goal[1] - start[1], goal[0] - start[0])
        routes = [[np.append(end[:2], yaw) for end in (start, goal)] + [goal] for yaw in (bearing, bearing + math.pi)]
        return sorted([[goal]] * self._sideways + routes, key=lambda route: self._duration([start, *route]))

    def _connect(self, start: Array, goal: Array) -> Sliced[list[Array] | None]:
        for route in self._direct_routes(start, goal):
            for a, b in pairwise([start, *route]):
                if not (yield from self._is_clear(a, b)):
                    break
            else:
                return route
        return None

    def _is_clear(self, start: Array, end: Array) -> Sliced[bool]:
        """Check back from the end of a straight move, in steps as long as the clearance allows."""
        change = np.append(end[:2] - start[:2], wrapped(end[2] - start[2]))
        sweep, share = math.hypot(*change[:2]) + abs(change[2]) * self._radius, 1.0
        while share > 0 and sweep > 1e-9 and self._obstacles:
            pose = start + share * change
            near = (least for place, least in self._ends if math.dist(place[:2], pose[:2]) < NEAR_END)
            distance = self.nearest(pose).distance
            yield CHECK_COST
            if distance < min([self.room, *near]):
                return False
            share -= max(distance - self.room, FINEST) / sweep
        return True

    def _search(self, start: Array, goal: Array) -> Sliced[list[Array] | None]:
        """Weighted A* on a lattice of positions and headings."""

        def pose_of(node: Node) -> Array:
            return moved(start, (CELL * node[0], CELL * node[1], node[2] * math.pi / 4))

        pace, parents = self._seconds(np.array([1.0, 0.0, 0.0])), dict[Node, Node | None]()
        queue: list[tuple[float, float, Node, Node | None]] = [(0.0, 0.0, (0, 0, 0), None)]
        while queue and len(parents) < MAX_NODES:
            _, seconds, node, parent = heapq.heappop(queue)
            if node in parents or (parent and not (yield from self._is_clear(pose_of(parent), pose_of(node)))):
                continue
            parents[node], pose = parent, pose_of(node)
            yield NODE_COST
            tries = math.dist(pose[:2], goal[:2]) < 3 * CELL or len(parents) % 10 == 0
            if tries and (rest := (yield from self._connect(pose, goal))):
                nodes = [node]
                while before := parents[nodes[-1]]:
                    nodes.append(before)
                return [*map(pose_of, reversed(nodes)), *rest]
            x, y, heading = node
            moves = [_HEADINGS[(heading + turn) % 8] for turn in ((0, 4, 2, 6) if self._sideways else (0, 4))]
            turns = [(x, y, (heading + turn) % 8) for turn in (1, -1)]
            for after in [(x + dx, y + dy, heading) for dx, dy in moves] + turns:
                if after not in parents:
                    spent = seconds + self._seconds(relative(pose, there := pose_of(after)))
                    heapq.heappush(queue, (spent + GREED * pace * math.dist(there[:2], goal[:2]), spent, after, node))
        return None


def _top(obstacle: Obstacle) -> float:
    """The height of a box, a mesh or a level ground; infinite for what cannot be a floor."""
    up, height = obstacle.pose[2, :3], obstacle.pose[2, 3]
    if isinstance(obstacle, Box):
        return float(height + np.abs(up) @ obstacle.size / 2)
    if isinstance(obstacle, Mesh):
        return float(height + max((piece @ up).max() for piece in obstacle.pieces()))
    return float(height) if isinstance(obstacle, Ground) and up[2] > 0.99 else math.inf
