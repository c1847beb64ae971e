"""When two facts are provably the same statement. In any doubt they are not, and a person reviews them.

Each rule drops one difference of form, and only where no reading of the text could hang on it.
"""

import re
import unicodedata

from workbench.memory.wording import NEGATIONS, word_set

_LETTER, _HAN = r"[^\W\d_]", r"[\u3040-\u30ff\u3400-\u9fff]"

# Where a rule is about how to write, its own form is its content.
_ABOUT_FORM = re.compile(
    r"quot|apostroph|backtick|\bspac|whitespace|indent|\btabs?\b|comma\b|bold|italic|asterisk|emphasi|underscore|case\b"
    r"|capital|\bspell|\bexactly|verbatim|literal|regex|pattern|\bglob\b|passw|passphrase|引号|空格|кавыч|пробел"
)
_ABOUT_ENDINGS = re.compile(
    r"punctuat|full stop|\bperiod|\bdots?\b|\bend(s|ing)? (\w+ ){0,3}(with|in)\b|suffix|trailing|passw|passphrase|regex"
    r"|pattern|\bglob\b|\bexactly|verbatim|literal|\bprefix|句号|标点|точк"
)

_PLAIN_QUOTES = str.maketrans(dict.fromkeys("“”„«»「」", '"') | dict.fromkeys("‘’", "'"))
_QUOTED = re.compile(r"""(`+[^`]*`+|"[^"]*"|(?<!\w)'[^']*'(?!\w))""")
_PROSE = re.compile(r"[^\W_][\w -]*[^\W_]")
# In SQL, shells and most languages, the kind of quote matters.
_CODE = re.compile(
    r"[=($<>|\[{]|\s-|\b(SELECT|WHERE|FROM)\b|(?i:\bselect\b.*\bfrom\b"
    r"|\b(sql|postgres\w*|mysql|shell|bash|echo|printf|strings?|chars?|import|json|yaml|write|written)\b)"
)

_HAN_SPACE = re.compile(rf"(?<={_HAN}) (?=[A-Za-z0-9])|(?<=[A-Za-z0-9]) (?={_HAN})")
_STRONG = re.compile(rf"(?<![^\s(])\*\*({_LETTER}(?:[\w ,'’-]*\w)?[:.!]?)\*\*(?![^\s).,:;!?])")
# One word between single marks may be a glob or an identifier.
_STRESSED = re.compile(
    rf"(?<![^\s(])([*_])({_LETTER}+(?: {_LETTER}+)+|(?i:always|never|not|must|only|before|after))\1(?![^\s).,:;!?])"
)

_COMMA = re.compile(rf"(?<={_LETTER}),(?= (?:with|without|and|but) )")
# A comma can end the reach of these, as in "retry reads, and writes that are safe".
_REACHING = NEGATIONS | word_set("that which who only except if when unless until or all every old new")
_ARTICLE = re.compile(r"(?<=[a-z]{3}[^\W\dsu_]s) the(?= ([a-z]{3,}) [a-z]{3,}(?: |$))")
_NEEDS_ARTICLE = word_set(
    "first second third last next only same other most least best latest few many little following previous one two"
)

_FULL_STOP = re.compile(r"""(?<=[\w)"`\u0900-\u0963\u0966-\u0dff])[.。।۔]$""")
_HOST_NAME = re.compile(
    r"\.(com|org|net|dev|local|internal|test|example|cloud|app|arpa|[a-z]{2}(?<!py|rs|ts|js|go|md))\.$"
)
_EXCLAMATION = re.compile(rf"(?:\S+ ){{2,}}({_LETTER}+) ({_LETTER}{{2,}})!$")
# In several languages, and in editors, a name may end with an exclamation mark.
_BEFORE_A_NAME = word_set(
    "use uses using call calls calling invoke invokes prefer run runs type press named called returns with over not of "
    "to is as or and than via by the always never"
)
_WITH_BANG_NAMES = re.compile(
    r"\b(macros?|methods?|bang|ruby|rails|rust|elixir|julia|swift|kotlin|vim|graphql|exclamation|unwrap|optional"
    r"|save|create|update|destroy|reload|sort|println|print|vec|panic|format|assert|todo|dbg|write|important)\b"
)


def is_same_statement(a: str, b: str) -> bool:
    """Whether two texts differ only in spacing, quoting style, emphasis, sentence punctuation or a first capital."""
    return statement_of(a) == statement_of(b)


def statement_of(text: str) -> str:
    """A form that two texts share only if they say the same."""
    text = unicodedata.normalize("NFC", text).strip()
    if "\n" in text:  # Its layout may be code, or a table.
        return text
    lowered = text.lower()
    is_about_form = _ABOUT_FORM.search(lowered)
    if not is_about_form:
        text = _without_filler(_in_plain_style(text))
    if not _ABOUT_ENDINGS.search(lowered):
        text = _without_final_mark(text)
    first, _, rest = text.partition(" ")
    is_plain_word = first.replace("'", "").isalpha() and first[1:].islower() and re.match(r'[\w"`]', rest)
    return text[0].lower() + text[1:] if is_plain_word and not is_about_form else text


def _in_plain_style(text: str) -> str:
    """Spacing and emphasis inside quotes stay as they are."""
    pieces = _QUOTED.split(text if text.isascii() or "`" in text else text.translate(_PLAIN_QUOTES))
    may_requote = len({piece[0] for piece in pieces[1::2]}) == 1 and not _CODE.search(" ".join(pieces[::2]))
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            piece = re.sub(r"\s+", " ", piece)
            piece = piece if piece.isascii() else _HAN_SPACE.sub("", piece)
            pieces[index] = _STRESSED.sub(r"\2", _STRONG.sub(r"\1", piece)) if "*" in piece or "_" in piece else piece
        elif may_requote and _PROSE.fullmatch(piece[1:-1]):
            pieces[index] = f'"{piece[1:-1]}"'
    return "".join(pieces)


def _without_filler(text: str) -> str:
    """A lone comma before a conjunction, and "the" between a verb and a longer object."""
    if not ("," in text or "s the " in text) or _QUOTED.search(text):
        return text
    words = set(re.findall(r"[\w']+", text.lower().replace(", without ", " ")))
    if not _REACHING.isdisjoint(words):
        return text
    if text.count(",") == 1 and len(re.findall(r"\b(?:and|with|without|but)\b", text)) == 1:
        text = _COMMA.sub("", text)
    return _ARTICLE.sub(lambda match: match[0] * (match[1] in _NEEDS_ARTICLE), text)


def _without_final_mark(text: str) -> str:
    if text.endswith("！"):
        return text[:-1]
    if text.endswith("!"):
        match = _EXCLAMATION.fullmatch(lowered := text.lower())
        is_plain = match and match[1] not in _BEFORE_A_NAME and not _WITH_BANG_NAMES.search(lowered)
        return text[:-1] if is_plain else text
    return text if _HOST_NAME.search(text) else _FULL_STOP.sub("", text)
