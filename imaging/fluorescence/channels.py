"""The words that name a channel: in file names, in metadata and in `--channels`."""

import re

from imaging.errors import ImageError

ChannelOrder = tuple[str | None, ...]

# Colours follow the Human Protein Atlas.
_WORDS_BY_ROLE = {
    "protein": (
        "protein green antibody target gfp egfp yfp fitc mneongreen 488 af488 a488 alexa488 alexafluor488"
    ),
    "nucleus": "nucleus nuclei nuclear nuc blue dapi hoechst hoechst33342 hoechst33258 dna draq5 405",
    "microtubules": "microtubules microtubule mt red tubulin atubulin alphatubulin tub",
    "er": "er yellow reticulum endoplasmicreticulum calreticulin calnexin kdel",
}
_ROLE_BY_WORD = {word: role for role, words in _WORDS_BY_ROLE.items() for word in words.split()}
_COLOURS = ("red", "green", "blue", "yellow")
_SKIP_WORDS = ("", "skip", "none", "ignore")
# These say that a file is a channel, but not what it shows.
_UNASSIGNED = re.compile(
    r"(c|ch|chan|channel|w)\d{1,2}|cy[2357]|tritc|txred|texasred|farred|rfp|mcherry|cfp|cyan|magenta|actin"
    r"|phalloidin|brightfield|dic|(af|alexa|alexafluor)(405|546|555|568|594|633|647)"
)

HOW_TO_GIVE_CHANNELS = (
    "give the order with --channels (in a sheet, the channels column), such as nucleus,protein,microtubules,er;"
    " write skip for a channel to leave out"
)


def parse_channel_order(text: str) -> ChannelOrder:
    """The role of each channel in turn, None for one to skip. Empty text gives an empty order."""
    if not text.strip():
        return ()
    words = re.split(r"[,;]", text.strip(" ,;")) if re.search(r"[,;]", text) else text.split()
    for word in words:
        if _fold(word) not in (*_ROLE_BY_WORD, *_SKIP_WORDS):
            raise ImageError(
                f"{word.strip()!r} is not a channel; use protein, nucleus, microtubules, er or skip, in order"
            )
    order = tuple(role_of_word(word) for word in words)
    for role in _WORDS_BY_ROLE:
        if order.count(role) > 1:
            raise ImageError(f"the channel order {text!r} has {role} twice")
    if not any(order):
        raise ImageError(f"the channel order {text!r} skips every channel")
    return order


def role_of_word(word: str) -> str | None:
    return _ROLE_BY_WORD.get(_fold(word))


def is_channel_word(word: str) -> bool:
    return _fold(word) in _ROLE_BY_WORD or _UNASSIGNED.fullmatch(_fold(word)) is not None


def is_colour_word(word: str) -> bool:
    return _fold(word) in _COLOURS


def role_of_name(name: str) -> str | None:
    """The one role that a free-text channel name points to. What was stained outranks its dye or colour."""
    if (role := role_of_word(name)) or is_channel_word(name):
        return role
    words = [word for word in re.split(r"[\W_]+", name.lower()) if word in _ROLE_BY_WORD]
    stains = {_ROLE_BY_WORD[word] for word in words if word not in _COLOURS}
    references = stains - {"protein"}
    roles = references or stains or {_ROLE_BY_WORD[word] for word in words}
    return roles.pop() if len(roles) == 1 else None


def _fold(word: str) -> str:
    return re.sub(r"[\W_]+", "", word.lower())
