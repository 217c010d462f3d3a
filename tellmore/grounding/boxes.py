"""The geometry of boxes in 0..1, and when a spatial relation holds between two."""

from collections.abc import Iterable

from tellmore.records import Box

_TOUCH, _NEAR = 0.03, 0.15  # gaps, as shares of the image


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def around(boxes: Iterable[Box]) -> Box:
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return min(x1), min(y1), max(x2), max(y2)


def gaps(first: Box, second: Box) -> tuple[float, float]:
    """The space between two boxes along x and along y. A negative gap is an overlap."""
    return max(first[0], second[0]) - min(first[2], second[2]), max(first[1], second[1]) - min(first[3], second[3])


def shared_area(first: Box, second: Box) -> float:
    across, down = gaps(first, second)
    return min(across, 0) * min(down, 0)


def iou(first: Box, second: Box) -> float:
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared) if shared else 0.0


def holds(relation: str, subject: Box, landmark: Box) -> bool:
    """Left and right are the viewer's. Boxes have no depth, so "behind" and "in front of" are not judged."""
    (x, y), (landmark_x, landmark_y), (across, down) = centre(subject), centre(landmark), gaps(subject, landmark)
    within = area(subject) < area(landmark) and shared_area(subject, landmark) > 0.7 * area(subject)
    match relation:
        case "left_of":
            return x < landmark_x
        case "right_of":
            return x > landmark_x
        case "above":
            return y < landmark_y and across < _TOUCH and not within
        case "below":
            return y > landmark_y and across < _TOUCH
        case "on":  # seen from above, what lies on a bed is inside its box
            return within or (y < landmark_y and across < 0 and down < _TOUCH and subject[1] < landmark[1])
        case "next_to":
            return across < _NEAR and down < _TOUCH
    raise ValueError(f"unknown relation {relation!r}")
