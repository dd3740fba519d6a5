"""Endless English prose, made from sentence patterns and word lists written for this project by a model.

A passage repeated to fill a long prompt would flatter servers that guess tokens ahead from the prompt.
"""

import random
import re
from collections.abc import Iterator


def _choices(text: str) -> tuple[str, ...]:
    return tuple(" ".join(choice.split()) for choice in text.split(","))


_WORDS = {
    "person": _choices(
        """the baker, the ferry pilot, a young teacher, the night porter, her brother, the old doctor,
        a travelling printer, the mayor, his daughter, the station master, a retired sailor, the gardener,
        our neighbour, the clock maker, a stranger from the coast, the nurse, the miller's son, the judge,
        a student of law, the cook, the youngest clerk, their aunt, the carpenter, a wool merchant, the
        engineer, the postman, a painter, the librarian, the innkeeper, my grandfather, the shepherd"""
    ),
    "place": _choices(
        """at the harbour, behind the mill, in the town hall, near the river, on the upper road, under the
        bridge, in the orchard, at the market, beside the school, in the cellar, on the island, outside the
        station, in the valley, at the edge of the forest, in the workshop, on the roof, across the square,
        in the kitchen, along the canal, at the north gate, in the reading room, below the dam, on the farm"""
    ),
    "time": _choices(
        """before dawn, that winter, on Monday, after the storm, late in the evening, in early spring, a
        week later, during the harvest, at noon, the following year, towards midnight, on the first warm
        day, after supper, by the end of June, once the snow had gone, the next morning, in the dry season,
        while the town slept, as the bells rang, on market day, soon afterwards, when the fog lifted"""
    ),
    "thing": _choices(
        """map, letter, boat, lantern, ladder, clock, basket, engine, window, notebook, wagon, key, table,
        bell, rope, coat, picture, barrel, wheel, stove, mirror, chest, violin, pump, blanket, camera, gate,
        saddle, compass, bench, kettle, sign, net, drum, shelf, bicycle, carpet, telescope, plough, tent"""
    ),
    "quality": _choices(
        """heavy, broken, narrow, borrowed, wooden, forgotten, green, small, costly, plain, damp, famous,
        dusty, second, foreign, new, crooked, bright, missing, sturdy, faded, curious, spare, large, red"""
    ),
    "did": _choices(
        """repaired, found, sold, measured, painted, carried, examined, hid, described, bought, cleaned,
        lost, drew, moved, weighed, returned, noticed, ordered, built, covered, tested, admired, collected"""
    ),
    "do": _choices(
        """wait for better weather, write to the council, count the sheep again, ask for more money, take
        the early train, close the shop, plant beans, learn to swim, dig a deeper well, share the cost, walk
        home, invite the whole street, keep a record, start over, hire some help, stay another month, read
        the contract, open a school, follow the river, tell the truth, sell the house, bake more bread"""
    ),
    "event": _choices(
        """the water kept rising, prices had doubled, the road was closed, nobody had paid, the wind turned
        east, the guests arrived early, the roof began to leak, work had stopped, the lights went out, the
        ice was too thin, trade was slow, a fire had broken out, the children were asleep, the mail came
        late, the apples were ripe, a ship had been seen, the vote was close, the horses grew restless"""
    ),
    "manner": _choices(
        """carefully, in a hurry, without a word, with some pride, for the third time, by mistake, alone,
        with great patience, against all advice, cheerfully, in secret, at last, as usual, with difficulty"""
    ),
    "said": _choices(
        "said, wrote, insisted, feared, explained, heard, believed, admitted, reported, guessed, remembered"
    ),
}

_PATTERNS = (
    "{time}, {person} {did} the {quality} {thing} {place}.",
    "{person} {said} that {event}, and decided to {do}.",
    "Because {event}, {person} {did} the {thing} {manner}.",
    "It was {person} who {did} the {quality} {thing}, although {person} had promised to {do}.",
    "{place}, {person} {did} one {thing} and left the {quality} {thing} for {person}.",
    "Would it be wiser to {do}, or to {do}?",
    "{event} {time}, so {person} had to {do}.",
    "Nobody knew why {person} {did} the {thing} {place}.",
    '"We ought to {do}," {person} {said} {time}.',
    "The {quality} {thing} stayed {place} until {person} {did} it {manner}.",
    "{person} met {person} {place}, and they agreed to {do}.",
    "Some people {said} that {event}; others only wanted to {do}.",
    "{manner}, {person} {did} the {thing} that had been lying {place}.",
    "Even though {event}, there was still time to {do}.",
    "{time} it became clear that the {thing} belonged to {person}.",
    "What {person} liked best was the {quality} {thing} {place}.",
    "{person} refused to {do} unless someone {did} the {thing} first.",
    "News came {time} that {event} {place}.",
)

NOUNS = _WORDS["thing"]


def sentences(chance: random.Random) -> Iterator[str]:
    while True:
        text = re.sub(r"\{(\w+)\}", lambda slot: chance.choice(_WORDS[slot[1]]), chance.choice(_PATTERNS))
        yield text[0].upper() + text[1:]
