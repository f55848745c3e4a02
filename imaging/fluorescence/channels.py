"""Finds a channel's role from its name in a file name, in metadata or in `--channels`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imaging.errors import ImageError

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
COLOURS = ("red", "green", "blue", "yellow")
_SKIP_WORDS = ("", "skip", "none", "ignore")
_MERGE_OR_BRIGHTFIELD = ("brightfield", "bf", "dic", "tpmt", "merge", "merged", "overlay", "composite")
_NUMBERED = r"(?:channel|chan|ch|c|w)\d{1,2}"
# These say that a file is a channel, but not what it shows.
_DYE = re.compile(
    r"cy[2357]|tritc|txred|texasred|farred|rfp|mcherry|cfp|cyan|magenta|phalloidin"
    r"|(af|alexa|alexafluor)?(555|561|568|594|633|640|647)"
)
_ORDER_HINT = (
    "give the order with --channels (in a sheet, the channels column), such as "
    "nucleus,protein,microtubules,er; write skip for a channel to leave out"
)


@dataclass(frozen=True)
class ChannelOrder:
    """The roles that the user gave, by position or by name. None skips a channel."""

    by_position: tuple[str | None, ...] = ()
    by_name: dict[str, str | None] = field(default_factory=dict)


def parse_channel_order(text: str) -> ChannelOrder:
    """Parses `nucleus,protein,skip` or `cy5=protein,green=microtubules`. Empty text gives no roles."""
    text = re.sub(r"\s*=\s*", "=", text.strip(" ,;"))
    if not text:
        return ChannelOrder()
    separator = "[,;]" if re.search("[,;]", text) else r"\s+"
    entries = [entry.rpartition("=") for entry in re.split(separator, text)]
    roles = tuple(_parse_role(word) for _, _, word in entries)
    names = [_normalise(name) for name, _, _ in entries]
    for role in _WORDS_BY_ROLE:
        if roles.count(role) > 1:
            raise ImageError(f"the channel order {text!r} has {role} twice")
    if all(names):
        return ChannelOrder(by_name=dict(zip(names, roles, strict=True)))
    if any(names):
        raise ImageError(f"the channel order {text!r} mixes positions with name=role pairs; use one kind")
    if not any(roles):
        raise ImageError(f"the channel order {text!r} skips every channel")
    return ChannelOrder(by_position=roles)


def assign_roles(names: Sequence[str], order: ChannelOrder) -> list[str | None]:
    """Each channel's role, from the user's order or else from its name, which may be empty.

    A skipped channel gets None. Raises ImageError if the roles are ambiguous.
    """
    listed = f" ({', '.join(name or 'unnamed' for name in names)})" if any(names) else ""
    if order.by_position:
        if len(order.by_position) != len(names):
            raise ImageError(
                f"the field has {len(names)} channels{listed}, but the channel order lists "
                f"{len(order.by_position)}; {_ORDER_HINT}"
            )
        return list(order.by_position)
    roles = [order.by_name.get(_normalise(name), role_of_name(name)) for name in names]
    unknown = [
        index
        for index, name in enumerate(names)
        if roles[index] is None
        and _normalise(name) not in order.by_name
        and not is_merge_or_brightfield(name)
    ]
    # With a known nucleus and no protein, a single unknown stain must be the protein.
    if len(unknown) == 1 and "nucleus" in roles and "protein" not in roles and names[unknown[0]]:
        roles[unknown.pop()] = "protein"
    taken = [role for role in roles if role]
    if unknown or not taken or len(set(taken)) < len(taken):
        raise ImageError(f"the order of the {len(names)} channels{listed} is ambiguous; {_ORDER_HINT}")
    return roles


def role_of_name(name: str) -> str | None:
    """The role that a channel's name implies, if only one. The name of a stain overrides that of a colour."""
    word = _without_number(name)
    if word in _ROLE_BY_WORD or _DYE.fullmatch(word):
        return _ROLE_BY_WORD.get(word)
    words = [word for word in re.split(r"[\W_]+", name.lower()) if word in _ROLE_BY_WORD]
    stains = {_ROLE_BY_WORD[word] for word in words if word not in COLOURS}
    roles = (stains - {"protein"}) or stains or {_ROLE_BY_WORD[word] for word in words}
    return roles.pop() if len(roles) == 1 else None


def is_channel_word(text: str) -> bool:
    """Whether text is a colour, a stain or a channel number, or a number with one of those: `w1DAPI`."""
    word = _without_number(text)
    is_named = word in _ROLE_BY_WORD or word in _MERGE_OR_BRIGHTFIELD
    return is_named or bool(_DYE.fullmatch(word) or re.fullmatch(_NUMBERED, _normalise(text)))


def is_merge_or_brightfield(name: str) -> bool:
    return _without_number(name) in _MERGE_OR_BRIGHTFIELD


def _parse_role(word: str) -> str | None:
    if _normalise(word) not in (*_ROLE_BY_WORD, *_SKIP_WORDS):
        raise ImageError(f"{word.strip()!r} is not a channel; use protein, nucleus, microtubules, er or skip")
    return _ROLE_BY_WORD.get(_normalise(word))


def _without_number(text: str) -> str:
    return re.sub(f"^{_NUMBERED}(?=[a-z])|(?<=[a-z]){_NUMBERED}$", "", _normalise(text))


def _normalise(word: str) -> str:
    return re.sub(r"[\W_]+", "", word.lower())
