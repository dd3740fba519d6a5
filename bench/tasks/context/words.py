"""The names, and the sentences that fill a text. A model wrote these lists for this project.

They keep to common words, which every tokenizer takes whole, so that a text has about the same number of
tokens for all models. No filler sentence holds a name or a number.
"""

import re

from bench.tasks.context.dice import Dice


def _listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(entry.split()) for entry in text.split(","))


FIRST_NAMES = _listed(
    """Adam, Alan, Alice, Anna, Arthur, Ben, Bob, Brian, Carl, Charles, Daniel, David, Edward, Elizabeth,
    Eric, Frank, Fred, George, Helen, Henry, Jack, Jane, Joan, John, Julia, Karl, Kate, Laura, Leo, Louis,
    Maria, Mark, Mary, Max, Michael, Oliver, Paul, Peter, Richard, Robert, Rose, Sam, Sarah, Simon, Susan,
    Tim, Tom, Victor"""
)
SURNAMES = _listed(
    """Adams, Allen, Anderson, Baker, Brown, Campbell, Carter, Clark, Cook, Cooper, Davis, Evans, Ford, Fox,
    Gordon, Graham, Grant, Gray, Green, Hall, Hamilton, Harris, Hill, Jackson, Johnson, Jones, Kelly, Kennedy,
    King, Lee, Lewis, Miller, Moore, Morgan, Murray, Nelson, Parker, Ross, Scott, Smith, Stone, Taylor,
    Turner, Walker, Ward, Wilson, Wood, Young"""
)
LOCKED = _listed("safe, desk, gate, shed")

_SLOTS = {
    "someone": _listed(
        """the teacher, the driver, a student, the manager, a visitor, the doctor, her sister, the owner,
        the guard, an old friend, the artist, his uncle, the captain, a young writer, the farmer, the pilot,
        the editor, a worker, the coach, their mother, the lawyer, a customer, the singer, the officer"""
    ),
    "did": _listed(
        """checked, moved, painted, opened, studied, covered, ordered, fixed, described, found, used,
        carried, measured, bought, washed, tested, returned, shared, dropped, noticed, replaced, kept"""
    ),
    "sort": _listed(
        """old, new, small, large, blue, white, heavy, empty, broken, wooden, simple, long, round, dark,
        clean, cheap, yellow, thin, strange, modern"""
    ),
    "thing": _listed(
        """chair, table, box, map, book, bag, door, window, glass, screen, boat, car, coat, cup, frame,
        plate, radio, machine, picture, bottle, board, camera, card, file, model, piano, sign, wheel"""
    ),
    "where": _listed(
        """in the garden, near the station, at the office, by the lake, in the library, behind the school,
        at the market, on the bridge, in the kitchen, across the street, near the church, at the hotel,
        in the park, on the beach, outside the museum, in the village, at the airport, along the river"""
    ),
    "when": _listed(
        """in the morning, after lunch, last summer, before the meeting, during the storm, on the weekend,
        late at night, after the game, in the spring, before dinner, at the end of the month, that evening,
        during the holiday, after work, early in the year, the next day"""
    ),
    "news": _listed(
        """the weather was getting worse, the train was late, the shop was closed, the food was ready,
        the price was too high, the work was finished, the water was cold, the music was loud, the road
        was wet, the light was poor, the plan had changed, the guests had left, the city was quiet,
        the team had won, the paper had arrived, the fire had gone out"""
    ),
    "plan": _listed(
        """take a short walk, write a letter, stay at home, ask for help, read the news, leave early,
        make some tea, visit the family, try again later, learn a new song, watch a film, save some money,
        start a business, travel to the coast, join the club, sleep a little longer"""
    ),
}
_PATTERNS = (
    "{someone} {did} the {sort} {thing} {where} {when}.",
    "{when}, {someone} said that {news}.",
    "Since {news}, {someone} chose to {plan}.",
    "{someone} wanted to {plan}, but {news}.",
    "The {sort} {thing} was still {where} when {someone} {did} it.",
    "{someone} and {someone} talked about the {thing} {where}.",
    "Nobody {did} the {sort} {thing}, because {news}.",
    "{when} there was enough time to {plan}.",
    "{someone} heard {where} that {news}, and went off to {plan}.",
    "It seemed best to {plan} before {someone} {did} the {thing}.",
    "People {where} often asked who had {did} the {sort} {thing}.",
    "While {someone} {did} the {thing}, {someone} decided to {plan}.",
)
_SLOT = re.compile(r"\{(\w+)\}")
_FORMS = [
    (_SLOT.sub("{}", pattern), [_SLOTS[name] for name in _SLOT.findall(pattern)]) for pattern in _PATTERNS
]


def filler_sentence(dice: Dice) -> str:
    form, slots = dice.pick(_FORMS)
    text = form.format(*map(dice.pick, slots))
    return text[0].upper() + text[1:]
