"""What a name or a token looks like in any language, with or without a grammar."""

import re

TOKEN = re.compile(r"\w+|[=!<>]=+|[-+*/:]=|&&|\|\||\?[?.]|[=-]>|\*\*|::|\.\.\.|\S")
WORD = re.compile(r"[^\W\d]\w*")
