"""What a sensor's name and room tell of its location, in English, German, French and Dutch."""

import re
import unicodedata
from functools import lru_cache

from edged.config.kinds import KINDS, KindTraits, Placement

# The first type with a matching phrase wins, so the more specific come first.
_ROOM_TYPES = {
    "conservatory": "conservatory, garden room, sunroom, wintergarten, serre",
    "kitchen": "kitchen, kuche, kueche, cuisine, keuken",
    "bathroom": "bathroom, bath, shower, ensuite, toilet, wc, bad, badezimmer, salle de bain, "
    "salle de bains, salle d eau, badkamer",
    "bedroom": "bedroom, nursery, schlafzimmer, kinderzimmer, chambre, slaapkamer",
    "living_room": "living, livingroom, lounge, family room, wohnzimmer, salon, sejour, woonkamer",
    "dining_room": "dining, esszimmer, salle a manger, eetkamer",
    "landing": "landing, palier, overloop",
    "hall": "hall, hallway, corridor, foyer, stairs, flur, diele, couloir, hal, gang",
    "office": "office, study, buro, buero, arbeitszimmer, bureau, kantoor",
    "utility": "utility, laundry, waschkuche, buanderie, bijkeuken",
    "pantry": "pantry, speisekammer, cellier",
    "garage": "garage, workshop, werkstatt, atelier",
    "basement": "basement, cellar, keller, sous sol, cave, kelder",
    "attic": "attic, loft, dachboden, grenier, zolder",
    "upstairs": "upstairs, etage, boven",
    "outdoors": "outdoor, outdoors, outside, porch, garden, yard, backyard, patio, deck, terrace, "
    "balcony, drive, driveway, carport, gate, doorbell, mailbox, letterbox, street, aussen, "
    "garten, terrasse, balkon, einfahrt, briefkasten, exterieur, jardin, portail, buiten, tuin",
}
_PET_FLAP = (
    "flap, catflap, dogflap, cat door, dog door, doggy door, pet door, katzenklappe, hundeklappe, "
    "chatiere, kattenluik, katzentur, hundetur, kattendeur"
)
# A flap or a gate in one of these is an entrance for people.
_HATCH_ROOM_TYPES = ("basement", "attic", "garage")
_PET = "cat, dog, doggy, pet, catflap, dogflap, katzenklappe, hundeklappe, chatiere, kattenluik"
_GROUNDS = "gate, mailbox, letterbox, postbox, gartentor, briefkasten, portail, brievenbus"
_DOOR = "door, doors, tur, tuer, porte, deur"
_WINDOW = "window, windows, skylight, fenster, dachfenster, fenetre, raam"
_EXTERIOR = (
    "front, back, rear, side, entrance, entry, patio, garden, terrace, balcony, porch, deck, "
    "french, sliding, garage, outer, outside, exterior, external, haustur, haustuer, balkon, "
    "terrasse, terrassentur, balkontur, eingang, entree, balcon, jardin, voordeur, achterdeur, "
    "veranda, verandah, loggia, courtyard, yard, backyard, pool, roof, escape, exit, juliet, "
    "slider, aussen, garten, terrassen, exterieur, exterieure, buiten, tuin, terras, schuif"
)
_INTERIOR = (
    "interior, internal, inner, closet, wardrobe, cupboard, cabinet, drawer, oven, fridge, "
    "freezer, washer, washing machine, dryer, dishwasher, innentur, schrank, kuhlschrank, "
    "waschmaschine, trockner, placard, frigo, binnendeur, koelkast, wasmachine"
)
_PRIVATE_ROOM_TYPES = ("bedroom", "bathroom", "landing", "pantry")
# German and Dutch join the room and the opening into one word, as in "Schlafzimmerfenster".
_COMPOUND_PATTERN = re.compile(r"(\w{3,}?)(fenster|tuer|tur|deur|raam)")


def split_words(text: str) -> list[str]:
    """Return the lower-case words of `text` without accents: "Étage/SalleBain" has three."""
    decomposed = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", unaccented.casefold())


def contains_phrase(text: str, phrases: str) -> bool:
    """Whether `text` holds, as whole words, one of the comma-separated `phrases`."""
    return _compile_phrases(phrases).search(_normalize_words(text)) is not None


@lru_cache(maxsize=1024)
def classify_room(text: str) -> str | None:
    """Return the type of room that `text` names: "kitchen" for "Küche"."""
    return next((room for room, words in _ROOM_TYPES.items() if contains_phrase(text, words)), None)


def is_named_exterior(label: str) -> bool:
    return contains_phrase(label, _EXTERIOR)


def is_named_perimeter_opening(label: str, room: str) -> bool:
    """Whether `label` names an outer door or a window."""
    words = " ".join(map(_split_compound, split_words(label)))
    is_opening = contains_phrase(words, f"{_DOOR}, {_WINDOW}")
    return is_opening and infer_placement(KINDS["contact"], label, room) not in (
        "interior",
        "pet_flap",
    )


def infer_placement(traits: KindTraits, label: str, room: str) -> Placement:
    """Return the placement of an intrusion sensor. In doubt, a contact is on the perimeter."""
    label = (
        " ".join(map(_split_compound, split_words(label))) if traits.is_edge_triggered else label
    )
    room_type = classify_room(room) or classify_room(label)
    if not traits.is_edge_triggered:
        if traits.is_perimeter:
            return "window"
        return "outdoors" if room_type == "outdoors" else "interior"
    is_hatch = room_type in _HATCH_ROOM_TYPES and not contains_phrase(label, _PET)
    if contains_phrase(label, _PET_FLAP) and not is_hatch:
        return "pet_flap"
    is_door = contains_phrase(label, _DOOR)
    if contains_phrase(label, _WINDOW):
        if is_door:  # a French window, or a product name such as "door/window sensor"
            return "door"
        return "bedroom_window" if room_type == "bedroom" else "window"
    if contains_phrase(label, _GROUNDS) and not (is_door or is_hatch):
        return "outdoors"
    is_private_door = is_door and room_type in _PRIVATE_ROOM_TYPES
    is_interior = is_private_door or contains_phrase(label, _INTERIOR)
    return "interior" if is_interior and not is_named_exterior(label) else "door"


def _split_compound(word: str) -> str:
    """Return `word`, followed by its two parts if it is the name of a door or a window."""
    match = _COMPOUND_PATTERN.fullmatch(word.rstrip("0123456789"))
    return f"{word} {match[1]} {match[2]}" if match else word


@lru_cache(maxsize=64)
def _compile_phrases(phrases: str) -> re.Pattern[str]:
    return re.compile(f" (?:{phrases.replace(', ', '|')}) ")


@lru_cache(maxsize=1024)
def _normalize_words(text: str) -> str:
    return f" {' '.join(word.rstrip('0123456789') for word in split_words(text))} "
