"""Five true sentences about a synthetic room: the overview first, then the furniture, then details."""

from random import Random

from tellmore.sample.scenes import PLACES, Scene, Thing

_WHERE = {"left": "on the left", "middle": "in the middle", "right": "on the right"}


def describe(scene: Scene, random: Random) -> list[str]:
    main, *others = scene.furniture
    first, second = sorted(others, key=lambda thing: PLACES.index(thing.place) + random.uniform(0, 1.6))
    sentences = [
        _overview(scene, random),
        _furniture(first, main, random),
        _furniture(second, main, random),
        _hanging(random.choice(scene.hangings), scene, random),
        _surfaces(scene, random),
    ]
    if random.random() < 0.25:
        sentences[2], sentences[3] = sentences[3], sentences[2]
    return [sentence[0].upper() + sentence[1:] + "." for sentence in sentences]


def _a(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _named(thing: Thing) -> str:
    return f"a plant in a {thing.colour} pot" if thing.kind == "plant" else _a(f"{thing.colour} {thing.kind}")


def _overview(scene: Scene, random: Random) -> str:
    main = scene.furniture[0]
    forms = {
        f"this is {_a(scene.room)} with {_named(main)}": 5,
        f"this is {_a(scene.room)} with {_named(main)} {_WHERE[main.place]}": 2,
        f"the picture shows {_a(scene.room)} with {_named(main)}": 2,
        f"it looks like {_a(scene.room)}": 1,
    }
    return _pick(forms, random)


def _furniture(thing: Thing, main: Thing, random: Random) -> str:
    beside = abs(PLACES.index(thing.place) - PLACES.index(main.place)) == 1
    forms = {
        f"there is {_named(thing)} {_WHERE[thing.place]}": 5,
        f"{_named(thing)} stands {_WHERE[thing.place]}": 2,
        f"there is {_named(thing)} {'next to' if beside else 'across from'} the {main.kind}": 3,
        f"you can see {_named(thing)}": 1,
    }
    return _pick(forms, random)


def _hanging(thing: Thing, scene: Scene, random: Random) -> str:
    below = next(piece for piece in scene.furniture if piece.place == thing.place)
    forms = {
        f"there is {_named(thing)} on the wall": 4,
        f"{_named(thing)} is above the {below.kind}": 3,
        f"the wall has {_named(thing)} {_WHERE[thing.place]}": 1,
    }
    return _pick(forms, random)


def _surfaces(scene: Scene, random: Random) -> str:
    forms = {
        f"the wall is {scene.wall} and the floor is {scene.floor}": 4,
        f"the wall is painted {scene.wall}": 2,
        f"the room has a {scene.floor} floor": 2,
    }
    return _pick(forms, random)


def _pick(forms: dict[str, int], random: Random) -> str:
    return random.choices(list(forms), list(forms.values()))[0]
