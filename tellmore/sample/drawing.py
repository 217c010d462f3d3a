"""Draws a synthetic room."""

from PIL import Image, ImageDraw

from tellmore.sample.scenes import FLOORS, HORIZON, PAINTS, WALLS, Scene, Thing

_WIDTH, _HEIGHT = 800, 600  # drawn at twice the final size, for smooth edges
_OWN, _WOOD, _WHITE, _STEEL, _GLASS, _INK = "own", "#6b4423", "#fbfbfb", "#9aa3ab", "#cdeaf7", "#33302e"

# Each part is a shape, a fill and x, y pairs in percent of the thing's box.
_Part = tuple[str, str, tuple[float, ...]]
_PARTS: dict[str, list[_Part]] = {
    "bed": [
        ("box", _WOOD, (0, 0, 9, 100)),
        ("box", _WOOD, (93, 35, 100, 100)),
        ("oval", _WHITE, (9, 18, 38, 46)),
        ("box", _OWN, (9, 38, 93, 84)),
    ],
    "couch": [
        ("box", _WOOD, (8, 85, 15, 100)),
        ("box", _WOOD, (85, 85, 92, 100)),
        *(("box", _OWN, (x, 0, x + 42, 60)) for x in (8, 50)),
        ("box", _OWN, (8, 55, 92, 88)),
        *(("box", _OWN, (x, 32, x + 15, 88)) for x in (0, 85)),
    ],
    "stove": [
        ("box", _STEEL, (12, 0, 45, 14)),
        ("box", _OWN, (0, 14, 100, 100)),
        *(("oval", _WHITE, (x, 20, x + 11, 30)) for x in (12, 34, 56, 78)),
        ("box", _STEEL, (16, 48, 84, 82)),
    ],
    "desk": [
        ("box", _STEEL, (36, 25, 44, 42)),
        ("box", _GLASS, (18, 0, 62, 30)),
        ("box", _OWN, (3, 50, 11, 100)),
        *(("box", _OWN, (60, y, 97, y + 25)) for y in (50, 75)),
        ("box", _OWN, (0, 40, 100, 52)),
    ],
    "lamp": [
        ("box", _STEEL, (45, 30, 55, 96)),
        ("oval", _OWN, (15, 91, 85, 100)),
        ("outline", _OWN, (25, 0, 75, 0, 100, 38, 0, 38)),
    ],
    "chair": [
        *(("box", _OWN, (x, 0, x + 14, 100)) for x in (4, 82)),
        ("box", _OWN, (4, 2, 96, 36)),
        ("box", _OWN, (0, 52, 100, 68)),
    ],
    "plant": [
        *(
            ("outline", "#5f8f3a", (50, 62, x - 12, y + 22, x, y, x + 12, y + 22))
            for x, y in ((13, 16), (87, 16), (50, 0))
        ),
        ("outline", _OWN, (12, 58, 88, 58, 74, 100, 26, 100)),
    ],
    "bookcase": [
        ("box", _OWN, (0, 0, 100, 100)),
        *(("box", _WHITE, (x, y, x + 12, y + 19)) for y in (8, 40, 72) for x in (14, 28, 42, 70)),
    ],
    "table": [*(("box", _OWN, (x, 20, x + 11, 100)) for x in (10, 79)), ("oval", _OWN, (0, 0, 100, 42))],
    "refrigerator": [
        ("box", _OWN, (0, 0, 100, 33)),
        ("box", _OWN, (0, 33, 100, 100)),
        *(("box", _WHITE, (12, y, 20, y + 16)) for y in (11, 40)),
    ],
    "window": [
        ("box", _OWN, (0, 0, 100, 100)),
        *(("box", _GLASS, (x, y, x + 32, y + 32)) for x in (13, 55) for y in (13, 55)),
    ],
    "painting": [
        ("box", _WOOD, (0, 0, 100, 100)),
        ("box", _OWN, (7, 9, 93, 91)),
        ("outline", _WHITE, (16, 82, 42, 36, 58, 64, 68, 50, 86, 82)),
    ],
    "clock": [
        ("oval", _OWN, (0, 0, 100, 100)),
        ("oval", _WHITE, (19, 19, 81, 81)),
        ("box", _INK, (48, 26, 52, 52)),
        ("box", _INK, (48, 48, 70, 52)),
    ],
    "rug": [
        ("outline", _OWN, (10, 0, 90, 0, 100, 100, 0, 100)),
        *(("outline", _WHITE, (x - 8, 50, x, 22, x + 8, 50, x, 78)) for x in (28, 50, 72)),
    ],
    "mirror": [
        ("oval", _OWN, (0, 0, 100, 100)),
        ("oval", _GLASS, (18, 12, 82, 88)),
        ("outline", _WHITE, (36, 56, 58, 28, 64, 34, 42, 62)),
    ],
}


def draw(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), WALLS[scene.wall])
    pen, horizon = ImageDraw.Draw(image), round(HORIZON * _HEIGHT)
    pen.rectangle((0, horizon, _WIDTH, _HEIGHT), FLOORS[scene.floor])
    for y in range(horizon, _HEIGHT, 44 if scene.floor == "tiled" else 22):
        pen.line((0, y, _WIDTH, y), "#7d7166", 2)
    if scene.floor == "tiled":
        for x in range(0, _WIDTH, 50):
            pen.line((x, horizon, x, _HEIGHT), "#7d7166", 2)
    for thing in scene.things:
        _draw_thing(pen, thing)
    return image.reduce(2)


def _draw_thing(pen: ImageDraw.ImageDraw, thing: Thing) -> None:
    x1, y1, x2, y2 = thing.box
    for shape, fill, percents in _PARTS[thing.kind]:
        points = [
            ((x1 + (x2 - x1) * x / 100) * _WIDTH, (y1 + (y2 - y1) * y / 100) * _HEIGHT)
            for x, y in zip(percents[::2], percents[1::2], strict=True)
        ]
        colour = PAINTS[thing.colour] if fill == _OWN else fill
        if shape == "box":
            pen.rectangle(points, colour, _INK, 2)
        elif shape == "oval":
            pen.ellipse(points, colour, _INK, 2)
        else:
            pen.polygon(points, colour, _INK, 2)
