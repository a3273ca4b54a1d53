"""The constants of the tree model that depend on the source of the senses' vectors."""

from collections.abc import Mapping
from typing import NamedTuple


class TreeParameters(NamedTuple):
    view_weights: Mapping[str, float]  # the weight of each view in a similarity
    max_fillers: int  # the most frequent (slot, filler) pairs in the view `fillers`
    similarity_factor: float  # multiplies `ClassSettings.class_similarity`
    # The reference similarity is at least this many standard deviations of all similarities.
    min_z_score: float
    damping_factor: float  # multiplies `ClassSettings.class_damping`
    min_damped_count: int  # damping starts here, or at the frequent lexemes' median if higher
    max_norm: float  # of a damped vector; above 1, rare lexemes merge at a lower similarity
    stem_bonus: float  # added to the similarity of lexemes with the same stem
    min_match_count: int  # instances for a lexeme to attract the senses of other verbs


COUNT_PARAMETERS = TreeParameters(
    {"patterns": 1.0, "slots": 1.0, "frequent fillers": 1.0, "fillers": 2.0, "objects": 0.2},
    max_fillers=20_000,
    similarity_factor=1.0,
    min_z_score=6.3,
    damping_factor=1.0,
    min_damped_count=300,
    max_norm=1.0,
    stem_bonus=0.3,
    min_match_count=100,
)
# For senses with a `vector`. It tells more about meaning than fillers do, and little about syntax.
# It needs few instances, and already reflects the verb's spelling.
ENCODER_PARAMETERS = TreeParameters(
    {"patterns": 1.5, "alternations": 2.5, "fillers": 1.0, "objects": 0.4, "encoder": 10.0},
    max_fillers=50_000,
    similarity_factor=0.93,
    min_z_score=0.0,
    damping_factor=0.5,
    min_damped_count=0,
    max_norm=1.4,
    stem_bonus=0.0,
    min_match_count=0,
)
