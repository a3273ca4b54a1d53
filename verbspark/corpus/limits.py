"""Input size limits, in addition to those of `text_io.streams`. `docs/corpora.md` lists all."""

MAX_LINE_BYTES = 1 << 20
MAX_SENTENCE_TOKENS = 10_000
MAX_TEXT_CHARACTERS = 2_000  # the instances of a longer sentence have excerpts as `text`
EXCERPT_CONTEXT_CHARACTERS = 200  # on each side of the verb
MAX_DOCBIN_BYTES = 512 << 20  # decompressed; spaCy needs several times this much memory
MAX_DOCUMENT_CHARACTERS = 10_000_000  # of text for the parser
MAX_RECORDS_WITHOUT_COLUMN = 1_000  # of JSON Lines, before a named column counts as missing
MAX_LISTED_REJECTIONS = 1_000  # per file; further rejections are only counted
