"""Settings of the name tagger."""

from dataclasses import dataclass

from verbspark.base.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(Options):
    word_column: int | None = define_option(None, "the column of the words, from 1", minimum=1)
    tag_column: int | None = define_option(None, "the column of the gold tags, from 1", minimum=1)


@dataclass(frozen=True, kw_only=True)
class TaggerSettings(Options):
    l2: float = define_option(0.15, "the L2 regularization coefficient", minimum=0)
    iterations: int = define_option(40, "the maximum number of L-BFGS iterations", minimum=1)
    name_bias: float = define_option(
        0.75, "subtracted from the score of tag O, for higher recall and lower precision"
    )
