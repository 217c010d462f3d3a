"""Random layouts of synthetic rooms: which objects they hold, and where."""

from dataclasses import dataclass
from random import Random

from tellmore.records import Box, ImageObject

HORIZON = 0.64
PLACES = ("left", "middle", "right")
PAINTS = {
    "red": "#d32f2f",
    "blue": "#1e63d6",
    "green": "#2e9e44",
    "yellow": "#f4d21f",
    "purple": "#8e3bbf",
    "orange": "#f57c14",
    "black": "#26262b",
}
WALLS = {"white": "#f7f7f5", "pink": "#f6c9d6", "beige": "#e6d3ac"}
FLOORS = {"wooden": "#b98450", "tiled": "#d5d9dc"}

# The first piece is in every room of its kind, and in no other.
_FURNITURE = {
    "bedroom": ("bed", "lamp", "chair", "plant", "bookcase"),
    "living room": ("couch", "lamp", "chair", "plant", "table"),
    "kitchen": ("stove", "refrigerator", "table", "chair", "plant"),
    "office": ("desk", "bookcase", "chair", "lamp", "plant"),
}
_HANGINGS = ("window", "painting", "clock", "mirror")
_SIZES = {
    "bed": (0.31, 0.30),
    "couch": (0.31, 0.26),
    "stove": (0.22, 0.33),
    "desk": (0.30, 0.38),
    "lamp": (0.14, 0.44),
    "chair": (0.16, 0.33),
    "plant": (0.17, 0.34),
    "bookcase": (0.21, 0.45),
    "table": (0.27, 0.23),
    "refrigerator": (0.18, 0.46),
    "window": (0.23, 0.26),
    "painting": (0.22, 0.21),
    "clock": (0.15, 0.20),
    "mirror": (0.14, 0.27),
    "rug": (0.31, 0.10),
}


@dataclass(frozen=True)
class Thing:
    kind: str
    colour: str
    place: str
    box: Box


@dataclass(frozen=True)
class Scene:
    """A room. `furniture` begins with its main piece, and each of the `hangings` is on the wall above one piece."""

    room: str
    wall: str
    floor: str
    furniture: tuple[Thing, ...]
    hangings: tuple[Thing, ...]
    rugs: tuple[Thing, ...]

    @property
    def things(self) -> tuple[Thing, ...]:
        """All objects in drawing order, from back to front."""
        return self.hangings + self.rugs + self.furniture

    @property
    def objects(self) -> tuple[ImageObject, ...]:
        return (
            *(ImageObject(thing.kind, thing.box, attribute=thing.colour) for thing in self.things),
            ImageObject("wall", (0.0, 0.0, 1.0, HORIZON), attribute=self.wall),
            ImageObject("floor", (0.0, HORIZON, 1.0, 1.0), attribute=self.floor),
        )


def random_scene(random: Random) -> Scene:
    room = random.choice(list(_FURNITURE))
    main, *others = _FURNITURE[room]

    def arrange(kinds: list[str], bottom: float) -> tuple[Thing, ...]:
        places = random.sample(PLACES, len(kinds))
        return tuple(_thing(kind, place, bottom, random) for kind, place in zip(kinds, places, strict=True))

    return Scene(
        room=room,
        wall=random.choice(list(WALLS)),
        floor=random.choice(list(FLOORS)),
        furniture=arrange([main, *random.sample(others, 2)], bottom=0.82),
        hangings=arrange(random.sample(_HANGINGS, random.choice((1, 2))), bottom=0.32),
        rugs=arrange(["rug"] if random.random() < 0.7 else [], bottom=0.965),
    )


def _thing(kind: str, place: str, bottom: float, random: Random) -> Thing:
    scale = random.uniform(0.88, 1.0)
    width, height = (side * scale for side in _SIZES[kind])
    slack = (1 / 3 - width) / 2
    centre = (PLACES.index(place) + 0.5) / 3 + random.uniform(-slack, slack) * 0.8
    bottom += random.uniform(-0.03, 0.03)
    x1, y1, x2, y2 = (round(edge, 3) for edge in (centre - width / 2, bottom - height, centre + width / 2, bottom))
    return Thing(kind, random.choice(list(PAINTS)), place, (x1, y1, x2, y2))
