import pytest

from bench.speed.prompts import Prompts, Ruler
from bench.testing.pace import count_tokens


def test_prompts_differ_from_their_first_word_on():
    prompts = Prompts(1)
    made = [prompts.make(300) for _ in range(200)]
    assert len({prompt.split()[0] for prompt in made[:40]}) == 40
    assert len({prompt.splitlines()[0] for prompt in made}) == 200


def test_another_measurement_has_other_prompts():
    assert Prompts().make(2000) != Prompts().make(2000)


@pytest.mark.parametrize("characters", [0, 30, 2000, 100_000])
def test_prompts_of_one_size_have_the_same_length(characters):
    prompts = Prompts(2)
    made = [prompts.make(characters) for _ in range(5)]
    counts = [count_tokens(prompt) for prompt in made]
    assert max(counts) - min(counts) <= 1
    assert len(made[0]) - len(prompts.make(0)) == pytest.approx(characters, abs=20, rel=0.005)


def test_a_long_prompt_hardly_repeats_a_sentence():
    sentences = Prompts(3).make(150_000).split(". ")
    assert len(set(sentences)) > 0.98 * len(sentences)


def test_the_ruler_learns_from_a_count():
    ruler = Ruler(40)
    ruler.learn(3000, 1040)
    assert ruler.characters_for(2040) == 6000


def test_a_short_prompt_does_not_size_a_long_one():
    ruler = Ruler(40)
    ruler.learn(2000, 540)
    ruler.learn(60, 64)
    assert (ruler.characters_for(64), ruler.characters_for(8040)) == (60, 32_000)


def test_a_server_that_miscounts_cannot_make_the_prompt_huge():
    ruler = Ruler(40)
    ruler.learn(1_000_000, 41)
    assert ruler.characters_for(1040) == 12_000
