"""Every word that the reader understands. A sentence with any other word gets no tick, unless its result explains it.

Entries are separated by spaces, and `_` joins the words of a phrase.
"""

from dataclasses import dataclass
from enum import Enum, auto

from agent.claims.english import listed, stems


class Part(Enum):
    """What a term does in a sentence."""

    FILLER = auto()
    PREPOSITION = auto()
    BREAK = auto()
    HEDGE = auto()
    FIGURE = auto()
    ROWS = auto()
    MEASURE = auto()
    NOUN = auto()
    """What the rows are, such as "countries"."""
    CONTEXT = auto()
    """Restates one of the statement's conditions."""
    ASKED = auto()
    """A word of the question, or a table's name."""
    AGGREGATE = auto()
    SUPERLATIVE = auto()
    ORDINAL = auto()
    COMPARATIVE = auto()
    DIRECTION = auto()
    QUANTIFIER = auto()
    NOT = auto()
    MARK = auto()
    """Qualifies another term, as "steadily" does."""
    OPINION = auto()
    """Leaves the rest of the sentence to be judged, but rules out a tick."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Sense:
    part: Part
    name: str = ""
    sign: int = 0
    """1 for more or higher, and -1 for less or lower. An ordinal's place."""
    topic: str = ""
    """The kind of column that the word is about."""


_SALES = "revenue sales income turnover earnings takings spend spent billed gmv"
TOPICS = {
    "sales": stems(_SALES),
    "earned": stems(f"{_SALES} salary pay wage"),
    "sold": stems(f"{_SALES} sold quantity units"),
    "units": stems("quantity units sold"),
    "price": stems("price cost fare fee"),
    "pay": stems("salary pay wage"),
    "length": stems("length duration milliseconds ms seconds minutes hours days runtime"),
    "size": stems("size bytes kb mb gb"),
    "age": stems("age"),
    "weight": stems("weight kg"),
    "busy": stems("orders invoices count visits trips flights calls tickets transactions"),
}
"""The words in a column's name that each topic stands for."""

MEASURE_WORDS = frozenset().union(*TOPICS.values(), stems("profit margin tax freight discount refund loss rate budget"))
"""Words for a quantity. The question cannot vouch for one: a column must."""

OF_EACH = stems(
    "salary wage paid price priced expensive priciest dearest cheapest pricier dearer cheaper age aged old oldest"
    " youngest older younger rating rate ratio wait delay speed height temperature"
)
"""Words for what one person or thing has, which are not heard as a sum over several."""

_ENTRIES: list[tuple[Sense, str]] = [
    (
        Sense(Part.FILLER),
        "the a an our we it its their they there s is are was were be been being has have had having do does did also"
        " exactly just alone currently made make makes making took take takes taking get gets got saw"
        " recorded records logged placed holds hold held contains contain generated generates generate"
        " generating moved moves move reached reaches hit hits stands stood sits came comes come came_in"
        " comes_in coming_in came_to comes_to come_to amounts_to amounted_to belong_to belongs_to went_to ranks rank"
        " ranked ranking finished place position spot worth market markets number_of count_of count level_of"
        " respectively found exist exists shows show in_terms_of achieved then"
        " that_have that_has that_had that_are that_were counts",
    ),
    (Sense(Part.FILLER), "stayed remained based located"),
    (
        Sense(Part.FILLER, "active"),
        "posted booked handled handles produced managed received sent collected collects owns",
    ),
    (Sense(Part.PREPOSITION), "of in on at for with by from to than as between since before after during across among"),
    (Sense(Part.PREPOSITION), "over per"),
    (Sense(Part.PREPOSITION, "in"), "within throughout through"),
    (Sense(Part.PREPOSITION, "among"), "one_of"),
    (Sense(Part.PREPOSITION, "of"), "out_of"),
    (Sense(Part.PREPOSITION, "versus"), "versus vs against compared_with compared_to"),
    (Sense(Part.BREAK), "and which who"),
    (Sense(Part.BREAK, "but"), "but while whereas although though despite yet"),
    (Sense(Part.HEDGE, "about"), "about around roughly approximately approx circa some close_to ~ ≈"),
    (Sense(Part.HEDGE, "nearly"), "nearly almost just_under just_below slightly_under a_little_under just_shy_of"),
    (Sense(Part.HEDGE, "nearly"), "just_short_of slightly_less_than a_little_less_than"),
    (Sense(Part.HEDGE, "just over"), "just_over just_above slightly_over a_little_over a_bit_over"),
    (Sense(Part.HEDGE, "just over"), "slightly_more_than a_little_more_than"),
    (Sense(Part.HEDGE, "over"), "in_excess_of upwards_of >"),
    (Sense(Part.HEDGE, "under"), "<"),
    (Sense(Part.HEDGE, "at least"), "at_least no_less_than no_fewer_than ≥"),
    (Sense(Part.HEDGE, "at most"), "at_most no_more_than ≤"),
    (Sense(Part.MARK, "at least"), "or_more or_higher +"),
    (Sense(Part.MARK, "at most"), "or_less or_fewer or_lower"),
    (Sense(Part.MEASURE, topic="sales"), "revenue revenues sales turnover takings spending"),
    (Sense(Part.MEASURE, "verb", topic="sales"), "brought_in brings_in bring_in bringing_in grossed billed"),
    (Sense(Part.MEASURE, "verb", topic="sales"), "spent spend spends spender spenders"),
    (Sense(Part.MEASURE, "verb", topic="earned"), "earn earns earned earning earner earners"),
    (Sense(Part.MEASURE, "verb", topic="sold"), "sold sell sells selling seller sellers"),
    (Sense(Part.MEASURE, topic="units"), "units volume"),
    (Sense(Part.MEASURE, "verb", topic="price"), "costs cost costs_us cost_us costing priced expensive"),
    (Sense(Part.MEASURE, "verb", topic="pay"), "paid"),
    (Sense(Part.MEASURE, "verb", topic="length"), "long runs run lasts lasted length duration"),
    (Sense(Part.MEASURE, "verb", topic="size"), "takes_up take_up"),
    (Sense(Part.MEASURE, "verb", topic="age"), "years_old aged"),
    (Sense(Part.MEASURE, "verb", topic="weight"), "weighs weigh weighed weighing"),
    (Sense(Part.AGGREGATE, "total"), "total totals totalled totaled totalling totaling sum altogether add_up_to"),
    (Sense(Part.AGGREGATE, "total"), "adds_up_to combined together put_together between_them combine_for"),
    (Sense(Part.AGGREGATE, "mean"), "average averages averaged averaging mean avg"),
    (Sense(Part.AGGREGATE, "median"), "median"),
    (Sense(Part.SUPERLATIVE, sign=1), "highest largest biggest greatest top leading leader maximum max most"),
    (Sense(Part.SUPERLATIVE, sign=1), "peak peaked peaks high_point"),
    (Sense(Part.SUPERLATIVE, sign=-1), "lowest smallest fewest least bottom minimum min low_point bottomed_out"),
    (Sense(Part.SUPERLATIVE, sign=-1), "last_place ranks_last ranked_last comes_last came_last is_last"),
    (Sense(Part.SUPERLATIVE, "fastest", 1), "fastest steepest sharpest"),
    (Sense(Part.SUPERLATIVE, sign=1, topic="sold"), "best strongest bestselling bestseller"),
    (Sense(Part.SUPERLATIVE, sign=-1, topic="sold"), "worst weakest slowest"),
    (Sense(Part.SUPERLATIVE, sign=1, topic="busy"), "busiest"),
    (Sense(Part.SUPERLATIVE, sign=-1, topic="busy"), "quietest"),
    (Sense(Part.ORDINAL, sign=1), "number_one"),
    (Sense(Part.ORDINAL, sign=2), "runner_up number_two"),
    (Sense(Part.COMPARATIVE, sign=1), "more higher larger bigger greater"),
    (Sense(Part.COMPARATIVE, sign=-1), "less fewer lower smaller"),
    (Sense(Part.COMPARATIVE, "verb", 1), "above exceed exceeds exceeded exceeding ahead ahead_of beat beats"),
    (Sense(Part.COMPARATIVE, "verb", 1), "surpassed surpasses passed cleared outranks"),
    (Sense(Part.COMPARATIVE, "lead", 1), "lead leads led tops topped"),
    (Sense(Part.COMPARATIVE, "verb", -1), "below under behind trails trail trailed lags lags_behind trails_behind"),
    (Sense(Part.COMPARATIVE, "verb", 1, "sold"), "outsold outsells outsell outperformed outperforms"),
    (Sense(Part.COMPARATIVE, "verb", 1, "earned"), "out_earns out_earned out_earn outearns outspent outspends"),
    (Sense(Part.COMPARATIVE, sign=1, topic="sold"), "better stronger"),
    (Sense(Part.COMPARATIVE, sign=-1, topic="sold"), "worse weaker"),
    (Sense(Part.COMPARATIVE, "gap"), "gap difference"),
    (Sense(Part.DIRECTION, sign=1), "rose rise rises risen rising grew grow grows grown growing growth up increase"),
    (Sense(Part.DIRECTION, sign=1), "increased increases increasing climbed climbs climbing gain gained gains jump"),
    (Sense(Part.DIRECTION, sign=1), "jumped went_up"),
    (Sense(Part.DIRECTION, "loose", 1), "rebounded recovered surged soared improved"),
    (Sense(Part.DIRECTION, sign=-1), "fell fall falls fallen falling drop dropped drops dropping decline declined"),
    (Sense(Part.DIRECTION, sign=-1), "declines declining decrease decreased decreases decreasing down dip dipped"),
    (Sense(Part.DIRECTION, sign=-1), "shrank shrunk slipped slid went_down"),
    (Sense(Part.DIRECTION, "loose", -1), "plunged collapsed slumped plummeted"),
    (Sense(Part.QUANTIFIER, "all"), "all every each both any"),
    (Sense(Part.QUANTIFIER, "none"), "no none nobody no_one"),
    (Sense(Part.QUANTIFIER, "all but"), "all_but all_except"),
    (Sense(Part.QUANTIFIER, "most"), "majority"),
    (Sense(Part.QUANTIFIER, "only"), "only sole"),
    (Sense(Part.NOT), "not isn_t wasn_t aren_t weren_t doesn_t didn_t don_t hasn_t haven_t"),
    (Sense(Part.NOT, "of a condition"), "never non without"),
    (Sense(Part.MARK, "each"), "apiece"),
    (Sense(Part.MARK, "steadily"), "steadily consistently continuously month_after_month year_after_year"),
    (Sense(Part.MARK, "steadily"), "quarter_after_quarter steady"),
    (Sense(Part.MARK, "previous"), "previous prior preceding"),
    (Sense(Part.MARK, "tied"), "tied tie ties joint jointly equal same level identical unchanged"),
    (Sense(Part.MARK, "share"), "share accounts_for account_for accounted_for accounting_for makes_up make_up made_up"),
    (Sense(Part.MARK, "share"), "represents represent contributes contribute contributed"),
    (Sense(Part.MARK, "as"), "as_much as_many as_large as_big as_high size_of"),
    (Sense(Part.MARK, "others"), "other others rest else remaining any_other every_other everyone_else anyone_else"),
    (Sense(Part.MARK, "followed"), "followed_by"),
    (Sense(Part.MARK, "range"), "range ranges ranged ranging"),
    (Sense(Part.MARK, "shown"), "these those them listed shown"),
    (Sense(Part.MARK, "whole"), "overall ever all_time catalogue catalog company database team business store"),
    (Sense(Part.OPINION), "sharply slightly strongly significantly substantially dramatically clearly easily far"),
    (Sense(Part.OPINION), "by_far well much comfortably narrowly modestly marginally impressive healthy strong weak"),
    (Sense(Part.OPINION), "good bad poor great solid disappointing remarkable huge tiny mere still again dominant"),
    (Sense(Part.BREAK, "because"), "because due_to thanks_to driven_by owing_to caused_by so therefore"),
]
_GRADED = {
    "price": ("priciest dearest", "cheapest", "pricier dearer", "cheaper"),
    "length": ("longest", "shortest", "longer", "shorter"),
    "age": ("oldest", "youngest", "older", "younger"),
    "weight": ("heaviest", "lightest", "heavier", "lighter"),
}
for _topic, (_most, _least, _more, _less) in _GRADED.items():
    _ENTRIES += [(Sense(Part.SUPERLATIVE, "", 1, _topic), _most), (Sense(Part.SUPERLATIVE, "", -1, _topic), _least)]
    _ENTRIES += [(Sense(Part.COMPARATIVE, "", 1, _topic), _more), (Sense(Part.COMPARATIVE, "", -1, _topic), _less)]

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_ENTRIES += [(Sense(Part.ORDINAL, sign=place), word) for place, word in enumerate(ORDINALS, 1)]

SENSES = {tuple(phrase.split("_")): sense for sense, phrases in _ENTRIES for phrase in phrases.split()}

FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
NUMERATORS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4}
SMALL_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9}
SMALL_NUMBERS |= {"ten": 10, "twenty": 20}
MULTIPLES = {"twice": 2, "double": 2, "triple": 3, "doubled": 2, "tripled": 3, "quadrupled": 4, "halved": 0.5}

NEVER_VOUCHED = listed(
    "why how what whether if unless cause caused causes drive drives drove driven explain explains reason result effect"
    " affect affects impact influence should would could will may might must can likely probably expect expected"
    " forecast predict last next this latest recent recently today yesterday now earlier later or nor neither except"
    " excluding besides outside apart instead any many few several typical typically usually often popular important"
    " successful valuable loyal profitable efficient productive effective satisfied problem risk normal unusual too"
    " enough high low large small big fast slow new old"
)
"""Words of cause, opinion, likelihood, exception and relative time. That the question has them proves nothing."""
