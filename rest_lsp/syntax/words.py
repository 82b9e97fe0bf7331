"""What a name looks like in any language, with or without a grammar."""

import re

WORD = re.compile(r"[^\W\d]\w*")
