"""Whether a sentence is whole, and how it can be shortened and stay so. There is no parser."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile

from standfirst.model.lexicon import parts_of_speech, words_of

_STOP = re.compile(r"""(?<![.\s])[.!?。！？।؟]["'”’)»]*$""")
_QUOTATION = re.compile(r"""(?<![^\s(])['‘](?=\w)""")
_END_OF_QUOTATION = re.compile(r"""(?<=\S)['’](?!\w)""")
_SUBJECTS = frozenset("i we you he she they it who which".split())
_AUXILIARIES = frozenset(
    "am is are was were has have had do does did will would can cannot could shall should may "
    "might must".split()
)
_CONTRACTED = re.compile(r"n't$|'(?:re|ve|ll|m|d)$|^(?:it|he|she|that|there|here|let)'s$")
_DETERMINERS = frozenset("a an the my our your their its his every".split())
_PREPOSITIONS = frozenset("to of for with from at by in on into as about between than".split())
_SUBORDINATORS = frozenset(
    "who whom whose which that when whenever where if because while although though unless "
    "whether what how why once".split()
)
_CONJUNCTIONS = frozenset("and or but nor".split())
_NO_SUBJECT = _PREPOSITIONS | _DETERMINERS | _CONJUNCTIONS
_NEEDS_MORE = _NO_SUBJECT | _AUXILIARIES | _SUBORDINATORS
_NEEDS_MORE |= set("be been just only even not so such said says like both shortly soon".split())
_NEEDS_MORE |= set("partly mainly simply especially right days weeks months years hours".split())

_PREAMBLE = re.compile(
    r"(?:(?:But|And|So|Yet|Also|Plus),? (?!far|many|much|that)"
    r"|(?:However|Additionally|Moreover|Furthermore|Meanwhile|Well|Anyway|Of course|In fact"
    r"|In addition|In short|In other words|Fortunately|Luckily|Thankfully|Ultimately|Overall"
    r"|To that end|With that in mind|That said|As such|As a result|Finally|Therefore), "
    r"|That['’]s why )"
)
_ASIDE = re.compile(r" \([^()]*\)| (—|–|--) [^—–,]{3,80}? \1(?= )")
# A tail that a sentence can do without starts at one of these.
_TAIL = re.compile(
    r";\s|:\s(?=[a-zA-Z])|\s?(?:—|--)\s?(?!.*(?:—|--))|\s–\s(?!.*–)"
    r"|,?\s(?:including|such as)\b(?![^,]*,\s(?:is|are|was|were|has|have|can|will)\b)"
    r"|,\s(?:which|who|where|when|with|as well as|especially|particularly|like|from|according to"
    r"|(?!\w*thing|during)[a-z]{2,}ing)\s(?=[^,]*$)"
    r"|,\s(?:and|but|so)\s(?=(?:I|we|it|they|you|he|she|there|this|that|today|now)\b)"
    r"|,?\s(?:because|while|after|in order to|so that|despite|whereas)\s(?=[^,]*$)"
)
# A model's stop is trusted only before one of these, and so never inside a name or a phrase.
_PHRASE = re.compile(
    r",? (?:and|but|so|to|in|on|at|for|with|by|during|since|after|before|through|across|from"
    r"|while|when|because|which|where|including|using|following)\s|, (?:an?|the|[a-z]+ing)\s| \("
)
_IN_LIST = re.compile(r", (?:(?!and |or )[^\s,]+ ){0,3}[^\s,]+$")
_SCENE = re.compile(r"^(?:Today|Recently|Now|Currently|Earlier this \w+|(?:Last|This) \w+), ")
# What one of these opens is finished only in the tail.
_OPEN_ENDED = re.compile(
    r"(?i)\b(?:not (?:only|just)|either|following|whether|one thing|this|these)\b"
    r"|n['’]t (?:only|just)|\bit(?: is| was|['’]s)\b|\bmay have\b"
)
_FRONTED = re.compile(r"(?i)(?:after|before|as|since|until|with|to|for|by|in|from|\w+ing)\b")
_SHORTEST_CLAUSE = 8  # words


def has_stop(sentence: str) -> bool:
    """Tell whether a sentence ends as one does, and not with an ellipsis or a colon."""
    return bool(_STOP.search(sentence))


def is_balanced(text: str) -> bool:
    """Tell whether every bracket and quotation that opens also closes."""
    if any(text.count(opens) != text.count(closes) for opens, closes in ("()", "[]", "“”")):
        return False
    if opened := len(_QUOTATION.findall(text)):
        single = opened <= len(_END_OF_QUOTATION.findall(text))
    else:  # An apostrophe may follow a letter, but after a stop it closes a quotation.
        single = not re.search(r"[.,!?]['’]", text)
    return single and text.count('"') % 2 == 0


def has_verb(sentence: str) -> bool:
    """Tell whether any word of an English sentence could be its verb."""
    return any(
        _CONTRACTED.search(word)
        or ("verb" in parts_of_speech(word) and not word.endswith("ing"))
        or word in _AUXILIARIES
        for word in words_of(sentence)
    )


def has_main_clause(sentence: str) -> bool:
    """Tell whether more verbs are surely finite than "who", "if" and their like can claim."""
    words = words_of(sentence)
    verbs = 0
    for before, word in zip(["", *words], words, strict=False):
        verbs += _is_finite(word, before)
    return verbs > sum(word in _SUBORDINATORS for word in words)


def is_statement(sentence: str) -> bool:
    """Tell an English sentence from a caption or an instruction, which has no subject and verb."""
    words = list(takewhile(lambda word: word not in _SUBORDINATORS, words_of(sentence)))
    for before, word in pairwise(words):
        agrees = before.endswith("s") != word.endswith("s") and "verb" in parts_of_speech(word)
        if _is_finite(word, before) or (
            agrees and before not in _NO_SUBJECT and word[-3:] != "ing"
        ):
            return True
    return bool(_CONTRACTED.search("".join(words[:1]))) or has_main_clause(
        sentence.partition(" ")[2]
    )


def _is_finite(word: str, before: str) -> bool:
    if before in _NO_SUBJECT:
        return False
    if word in _AUXILIARIES or _CONTRACTED.search(word):
        return before not in _AUXILIARIES
    parts = parts_of_speech(word)
    if "verb" not in parts or word.endswith("ing"):
        return False
    if before in _SUBJECTS:
        return True
    follows_verb = before in _AUXILIARIES | {"be", "been", "not"} or _CONTRACTED.search(before)
    return not follows_verb and (parts == {"verb"} or word.endswith("ed"))


def without_preamble(sentence: str) -> str:
    """Drop an opening "However," or "But", which ties a sentence to one that is not there."""
    found = _PREAMBLE.match(sentence)
    return capitalized(sentence[found.end() :]) if found else sentence


def capitalized(sentence: str) -> str:
    """Give a sentence its capital, unless it opens on a name such as "iPhone" or "cloud.gov"."""
    first = sentence.partition(" ")[0]
    if first.islower() and "." not in first.rstrip("."):
        return sentence[:1].upper() + sentence[1:]
    return sentence


def shortenings(sentence: str, stops: Iterable[int] = ()) -> Iterator[str]:
    """Yield an English sentence without its asides, and without each tail that it can spare.

    `stops` are further offsets at which a model would end it.
    """
    ends = {found.start() for found in _TAIL.finditer(sentence)}
    ends.update(stop for stop in stops if _PHRASE.match(sentence, stop))
    heads = [sentence[:end].rstrip(", ") for end in sorted(ends)]
    forms = [sentence]
    if not sentence.endswith("?"):
        forms += [head + "." for head in heads if _can_stand(head, sentence[len(head) :])]
    forms += [_ASIDE.sub("", form) for form in forms]
    forms += [capitalized(_SCENE.sub("", form)) for form in forms if _SCENE.match(form)]
    return (form for form in dict.fromkeys(forms) if form != sentence)


def _can_stand(head: str, tail: str) -> bool:
    words = words_of(head)
    if tail.startswith((" and", ", and")) and re.search(r"\b(?:both|between)\b", head):
        return False
    if tail.startswith(" to") and re.search(r"\bfrom\b", head):
        return False
    if tail.startswith((",", " and")) and _IN_LIST.search(head):
        return False
    if len(words) < _SHORTEST_CLAUSE or words[-1] in _NEEDS_MORE or _OPEN_ENDED.search(head):
        return False
    if not head[-1].isalnum() and head[-1] not in ")%":
        return False
    if _FRONTED.match(head) or words[0] in _SUBORDINATORS:
        head = head.partition(", ")[2]
    return has_main_clause(head)
