"""Why a suggestion ends where it does, or is empty, in words for the user."""

from enum import StrEnum


class Reason(StrEnum):
    STATEMENT = "the statement or block ends there"
    MODEL = "the model ended its text"
    CUT_SHORT = "the output was cut short, and no more of it is a whole unit"
    REJOINS = "the text after the cursor goes on from there"
    NO_JOIN = "the rest does not lead into the text after the cursor"
    CLOSER = "the buffer has the next closer already, or has no use for it"
    UNCLOSED = "the rest would leave a bracket, string, tag or block open"
    UNFINISHED = "the rest is half a statement"
    INDENTATION = "the rest would break the indentation"
    DUPLICATE = "the rest already stands just below"
    LOOP = "the rest repeats itself or the lines above"
    SCOPE = "the rest belongs to another scope"
    HEADER = "the rest starts another file"
    ONE_LINE = "an unknown language gets only one line"
