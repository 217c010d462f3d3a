"""Five true sentences about a synthetic room: the overview first, then the furniture, then details."""

from random import Random

from tellmore.sample.scenes import PLACES, Scene, Thing

_WHERE = {"left": "on the left", "middle": "in the middle", "right": "on the right"}
_OTHER_WORDS = {
    "couch": ("sofa",),
    "refrigerator": ("fridge", "tall refrigerator"),
    "bookcase": ("bookshelf", "tall bookcase"),
    "bed": ("single bed", "low bed"),
    "desk": ("computer desk", "writing desk"),
    "lamp": ("standing lamp", "slim lamp"),
    "table": ("round table", "plain table"),
    "chair": ("simple chair", "narrow chair"),
    "clock": ("round clock",),
    "mirror": ("oval mirror",),
    "painting": ("framed painting", "mountain painting"),
    "window": ("square window", "closed window"),
    "rug": ("carpet", "patterned rug", "small rug"),
}


def describe(scene: Scene, random: Random) -> list[str]:
    main, *others = scene.furniture
    first, second = sorted(others, key=lambda thing: PLACES.index(thing.place) + random.uniform(0, 1.6))
    sentences = [
        _overview(scene, random),
        _furniture(first, main, random),
        _furniture(second, main, random),
        _hanging(random.choice(scene.hangings), scene, random),
        _rug(scene.rugs[0], scene, random) if scene.rugs and random.random() < 0.85 else _surfaces(scene, random),
    ]
    if random.random() < 0.25:
        sentences[2], sentences[3] = sentences[3], sentences[2]
    return [sentence[0].upper() + sentence[1:] + "." for sentence in sentences]


def _a(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _named(thing: Thing, random: Random) -> str:
    if thing.kind == "plant":
        return f"a plant in {_a(thing.colour)} pot"
    words = random.choice(_OTHER_WORDS.get(thing.kind, (thing.kind,))) if random.random() < 0.2 else thing.kind
    return _a(f"{thing.colour} {words}")


def _piece_at(place: str, scene: Scene) -> str:
    return next(piece.kind for piece in scene.furniture if piece.place == place)


def _overview(scene: Scene, random: Random) -> str:
    main = scene.furniture[0]
    room, named = _a(scene.room), _named(main, random)
    forms = {
        f"this is {room} with {named}": 8,
        f"this is {room} with {named} {_WHERE[main.place]}": 3,
        f"the picture shows {room} with {named}": 3,
        f"it looks like {room}": 1,
        f"here we have {room}, furnished with {named}": 1,
        f"this must be {room}, since it contains {named}": 1,
    }
    return _pick(forms, random)


def _furniture(thing: Thing, main: Thing, random: Random) -> str:
    named, where = _named(thing, random), _WHERE[thing.place]
    near = abs(PLACES.index(thing.place) - PLACES.index(main.place)) == 1
    forms = {
        f"there is {named} {where}": 8,
        f"{named} stands {where}": 3,
        f"there is {named} {'next to' if near else 'across from'} the {main.kind}": 4,
        f"{'beside' if near else 'far away from'} the {main.kind} sits {named}": 1,
        f"you can also see {named}": 1,
        f"someone has placed {named} {where}": 1,
    }
    return _pick(forms, random)


def _hanging(thing: Thing, scene: Scene, random: Random) -> str:
    named, below = _named(thing, random), _piece_at(thing.place, scene)
    forms = {
        f"there is {named} above the {below}": 6,
        f"there is {named} on the wall": 2,
        f"higher up, {named} is visible {_WHERE[thing.place]}": 1,
        f"look over the {below} to find {named}": 1,
    }
    return _pick(forms, random)


def _rug(rug: Thing, scene: Scene, random: Random) -> str:
    named = _named(rug, random)
    forms = {
        f"there is {named} in front of the {_piece_at(rug.place, scene)}": 5,
        f"{named} lies {_WHERE[rug.place]}": 3,
        f"{named} covers part of the {scene.floor} floor": 1,
    }
    return _pick(forms, random)


def _surfaces(scene: Scene, random: Random) -> str:
    forms = {
        f"the floor is {scene.floor}": 4,
        f"the wall is painted {scene.wall}": 1,
        f"the room has a {scene.floor} floor": 2,
    }
    return _pick(forms, random)


def _pick(forms: dict[str, int], random: Random) -> str:
    return random.choices(list(forms), list(forms.values()))[0]
