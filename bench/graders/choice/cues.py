"""The words that the choice reader goes by, in a table for each language.

Each entry is a regular expression for whole words. Every reply is read with all the tables, because models
change language. To read another language, add its table to `_LANGUAGES`.
"""

import re
from functools import cache

_ENGLISH = {
    # Stating a choice: "the answer is", "the best option would be", "Conclusion:", "I pick".
    "answer": "(?<!each )(?<!every )answer(?: choice| option| letter)?|ans",
    "option": r"option|choice|letter|answer|statement(?! I\b)",
    "best": r"correct|right|best|final|closest|nearest|most (?!tempting|popular)\w+",
    "final": "final",
    "the": "the|my|our",
    "I": "I|we|this (?:means|shows)",
    "is": "is|remains|(?:should|must|will|(?:has|seems|appears) to) be",
    "would be": "(?:would|could|might) (?:have )?be(?:en)?",
    "heading": "conclusion|choice|QED",
    "I choose": "I(?:'ll|'d|'m| will| would| am)? (?:choose|select|pick|go(?:ing)? (?:with|for)|meant)",
    # Words between that and the letter, and after the letter.
    "filler": "then|clearly|indeed|actually|definitely|probably|(?:most )?likely|still|certainly|simply"
    "|obviously|either|both|maybe|possibly|perhaps|I think|I believe|in fact",
    "or": "and/or|and|or|nor|through|to",
    "because": "because|since|as|which|given|based",
    # Favouring an option in passing.
    "that": "that",
    "so": "therefore|thus|hence|so|conclusion|overall|in summary",
    "fits": r"correspond\w*|match\w*|aligns?|which is|fits|leaves|choose|select|pick",
    # Speaking against it.
    "not": "not|no|none|never|neither|least|cannot",
    "none": "(?:none|neither) of",
    "wrong": "wrong|(?:incorrect|false)(?! statement)|fails?|trap|tempting|distractor|mistake(?:nly)?"
    "|misconception|wrongly"
    "|incorrectly|naive(?:ly)?|ruled? out|eliminated?|different from|rather than|instead of|unlike|not among",
    "but": "but|however|yet|although|though|while|whereas",
    # Stating it for another case, or reporting it: "many say", "a common mistake", "the next best answer".
    "if": r"if(?! (?:I|we|forced)\b)|whether|suppos(?:e|ing)|unless|otherwise|had (?:it|the|we)|maybe"
    r"|perhaps",
    "only for": "only|if|when|for(?! this| the (?:given|following|question))",
    "say": "says?|said|thinks?|thought|believes?|claims?|argues?|assumes?|guess|mean|sure",
    "often": r"at first|initially|e\.g|for example",
    "other": "second|next|another|possible|initial|earlier|previous|tempting|popular",
    # Taking it back.
    "wait": r"wait|hold on|hmm+|actually|correction|sorry|scratch that|on (?:second thought|reflection)"
    r"|(?:check|look)\w* again|recheck\w*|I (?:made an? \w+|mis\w+|was wrong)",
    "that is wrong": "(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right|not correct)|no(?=[,.:!])",
    "confirmed": "confirm(?:ed|s)|stands|holds",
    # Going through the options, and going on to another question.
    "let us": "let(?:'s| us| me)|each|others?|looking at|(?:options|choices)(?=:)",
    "question": "Question|Q",
}

_GERMAN = {
    "answer": "(?<!jede )(?:end)?antwort|lösung(?= ist| lautet)",
    "option": r"option|antwort(?:möglichkeit)?|buchstabe|(?:aus)?wahl|aussage(?! I\b)|lösung",
    "best": r"(?:richtig|korrekt|zutreffend|passend|geeignet)(?:e[nrs]?)?|beste[nrs]?|endgültige"
    r"|am \w+sten|\w{3,}(?:ig|ich|end|el|e)ste",
    "final": "endgültige|finale",
    "the": "die|der|das|meine",
    "I": "ich|wir",
    "is": "ist|lautet|bleibt|muss",
    "would be": "wäre|müsste|dürfte|sollte|könnte",
    "heading": "lösung|ergebnis|fazit",
    "I choose": "ich wähle|ich meinte|wähle ich|ich entscheide mich für|(?:richtig|korrekt) ist",
    "filler": "letztlich|wohl|vermutlich|eindeutig|wahrscheinlich|entweder|vielleicht|doch"
    "|die(?= option| antwort)",
    "or": "und|oder|noch|bis",
    "because": "weil|da|denn",
    "that": "dass",
    "so": r"also|daher|somit|deshalb|deswegen|damit|folglich|demnach|demzufolge|fazit|zusammenfass\w+",
    "fits": r"entspricht|passt|zutrifft|trifft|wählen|entscheiden|handelt (?:es )?sich um",
    "not": "nicht|keine?|weder",
    "none": "keine[rs]? (?:der|davon)",
    "wrong": r"falsche?(?! aussage)|fälschlich\w*|irrtüm\w+|irrtum|fehler|verlockend\w*|weniger|scheidet"
    r"|ausgeschlossen",
    "but": "aber|jedoch|doch|obwohl|während",
    "if": r"(?:wenn|falls)(?! (?:ich|wir|man)\b)|sonst|ob|angenommen|vielleicht",
    "only for": "nur|wenn|falls|für(?! diese)",
    "say": "sagen|denken?|dachte|glauben?|meinen|behaupte[nt]|annehmen|vermuten|sicher",
    "often": "zunächst|zuerst|ersten Blick|zum Beispiel",
    "other": "mögliche|andere|zweitbeste",
    "wait": r"moment(?=[,.!:]| mal)|warte|halt|korrektur|nein|entschuldigung|verrechnet|genauerem"
    r"|erneut\w*|nochmal\w*",
    "that is wrong": "das (?:ist falsch|war falsch|stimmt nicht|ist nicht richtig)|nein",
    "confirmed": "bestätigt|bleibt dabei|bleibe (?:da)?bei",
    "let us": "ich werde|(?:prüfen|betrachten|schauen|gehen) wir|jede|anderen|optionen(?=:)",
    "question": "Frage",
}

_LANGUAGES = (_ENGLISH, _GERMAN)


@cache
def pattern(template: str) -> re.Pattern[str]:
    """A regular expression in which `<so|but>` stands for those entries of all tables, in any letter case."""

    def words(names: re.Match[str]) -> str:
        entries = (table[name] for table in _LANGUAGES for name in names[1].split("|"))
        return rf"\b(?i:{'|'.join(entries)})\b"

    return re.compile(re.sub(r"(?<!\?P)<(\w[\w |]*)>", words, template), re.MULTILINE)
