"""The usual headings of a table of stops, and the roles that they stand for."""

import re

_TIMED = r"(in)?(minutes?|mins?|m|seconds?|secs?|s|hours?|hrs?|h)?"
_LOAD = r"(demand|quantity|qty|load|weight|amount|volume)?(kg|t|lbs?|l|m3|pallets?|units?)?"
_WINDOW, _VISIT = r"((time|delivery)?window|tw)", r"(deliver|delivery|visit|arrive|open|available|time)"
# These match a whole heading, without its unit in brackets, its case and its punctuation. The first that fits counts.
_ROLES = {
    "x": r"x|xcoord(inate)?|coordx|xpos|posx|easting",
    "y": r"y|ycoord(inate)?|coordy|ypos|posy|northing",
    "latitude": r"(stop)?lat(itude)?(deg(rees)?)?|breitengrad",
    "longitude": r"(stop)?(lon|lng|long|longitude)(deg(rees)?)?|l(ä|ae?)ngengrad",
    "window": rf"({_WINDOW}s?|(opening|open|delivery|business)?hours|openingtimes|(time|delivery)slot|zeitfenster"
    rf"|(ö|oe)ffnungszeit(en)?){_TIMED}",
    "opens": rf"({_WINDOW}(start|opens?|from|begin|early|earliest)|earliest(time|arrival|start|delivery)?|notbefore"
    rf"|(ready|open|opening)(time|at)?|opensat|(start|from)time|timestart|{_VISIT}(after|from)){_TIMED}",
    "closes": rf"({_WINDOW}(end|closes?|to|until|late|latest)|latest(time|arrival|start|delivery)?|notafter|deadline"
    rf"|(due|close|closing)(time|at|by)?|closesat|duedate|(end|to)time|time(end|to)|opento|{_VISIT}(before|by|until))"
    + _TIMED,
    "service": rf"(service(time|duration)?|(stop|dwell|unload(ing)?|handling|visit)(time|duration|min|minutes)"
    rf"|dwell|duration|servicezeit|standzeit){_TIMED}",
    "pickup": rf"(pickups?|backhauls?|abholung|abholmenge){_LOAD}|(demand|quantity|qty|load)(pickup|backhaul)"
    rf"|(returns?|collect(ion)?)(demand|quantity|qty|load|weight|kg)",
    "pair": r"pair(id|no|nr|number)?",
    "deliver_to": r"deliver(s|y)?to|dropoff(at|stop|id)|delivery(stop|node|index)",
    "pickup_from": r"(pickup|collect)(from|at|stop|node|index|id)",
    "prize": r"prizes?",
    "capacity": r".*capacity.*",
    "demand": r".*(demand|quantity|qty).*|load(kg)?",
    "id": r"(node|stop|city|cust|customer|location)?(id|no|nr|number)|node|index",
    "name": r"(node|stop|city|customer|client|kunden|location|place)?name|label",
}
# Headings of columns that can stand in for names, the preferred first.
PLACES = ("customer", "client", "cliente", "kunde", "stop", "site", "place", "location", "city", "town", "address")
# These have a role only if their cells, or the other columns, bear it out.
TYPE = re.compile(r".*type|typ|kind|role|action|operation|activity|task|category|pickup(or)?delivery|ispickup")
DEPOT_FLAG = re.compile(r"(is)?depot(flag)?")
ORDER = re.compile(r"(request|shipment|order|job|ride|booking)(id|no|nr|number)?")
SCORE = re.compile(r"(score|profit|reward)s?")
DELIVERY = re.compile(rf"(delivery|deliveries|deliver|linehaul|dropoff){_LOAD}")
BOUNDS = (("from", "to"), ("from", "until"), ("start", "end"), ("begin", "finish"), ("early", "late"), ("von", "bis"))

_UNIT = re.compile(
    r"[(\[]\s*+(?:in )?(.{0,60}?)\s*+[)\]]|[\s_/](kg|g|t|lbs?|tons?|tonnes?|l|m3|m³|pallets?|pcs|litres|liters)$"
    r"|(?:demand|quantity|qty|load|capacity)[\s_/-]*(?:in[\s_])?(?!capacity|demand|pickup|backhaul|linehaul|deliver)"
    r"([^\W_]{2,}|t|g|l)$"
)
_TIME_UNIT = re.compile(r"[(\[] ?(in )?(minutes?|mins?|seconds?|secs?|hours?|hrs?|h|h?h:mm)\.? ?[)\]]")
_LETTER = re.compile(r"[^\W\d_]")
_SAME_UNITS = {"kilogram": "kg", "kilo": "kg", "tonne": "t", "litre": "l", "liter": "l", "m³": "m3"}


def simplified(heading: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", heading.lower())


def role_of(heading: str) -> str | None:
    if not _LETTER.search(heading):  # as in each cell of a large matrix
        return None
    word = simplified(heading)
    found = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)
    if word in PLACES and _TIME_UNIT.search(heading.lower()):  # "Stop (min)" names no place
        return "service" if word == "stop" else None
    return "place" if word in PLACES else found


def unit_of(heading: str) -> str | None:
    """Returns the unit of a load or a coordinate, such as "kg"."""
    match = _UNIT.search(heading.lower())
    unit = (match[1] or match[2] or match[3] or "").removesuffix("s") if match else ""
    return _SAME_UNITS.get(unit, unit) or None
