"""When two facts are provably the same statement. In any doubt they are not, and a person reviews them.

Each rule drops one difference of form, and only where no reading of the text could hang on it.
"""

import re
import unicodedata

from workbench.memory.wording import NEGATIONS, word_set

_LETTER, _HAN = r"[^\W\d_]", r"[\u3040-\u30ff\u3400-\u9fff]"

_VALUES = (
    r"regex|\bglob|\bmatch|\bnamed\b|\bexactly|verbatim|literal|(pattern|passw\w+|passphrase)( \w+)*(:| is\b)"
    r"|looks? like|\b(start|begin)s? with|\bseparator|\bcalled\b|\btagged\b|\bwritten as|\bpwd\b"
    r"|\b(key|phrase) is\b|mot de passe|contraseña|senha|passwort|пароль|密码|パスワード|비밀번호"
)
# Where a fact gives a value, or is about how to write, its own form is its content.
_ABOUT_FORM = re.compile(
    r"quot(?!a)|apostroph|backtick|\bspac|whitespace|indent|\btabs?\b|comma\b|bold|italic|asterisk|emphasi|underscore"
    rf"|case\b|capital|\bspell|引号|空格|кавыч|пробел|{_VALUES}"
)
_ABOUT_ENDINGS = re.compile(
    r"punctuat|full stop|\bperiod|\bdots?\b|\bend(s|ing)? (\w+ ){0,3}(with|in)\b|suffix|trailing|\bprefix|\bcname\b"
    rf"|\bfqdn\b|prolog|erlang|cobol|fortran|句号|标点|точк|{_VALUES}"
)
_ABOUT_A_NAME = re.compile(
    r"\w+ is the\b|\w+ (is|holds|returns)\b.*\b(exported|type|class|module|package|variable|constant)\b"
    r"|(?!the\b)(\w+) .*\b\3\b|(true|false|none|null|self)\b|i.*ı"
)

_CURLY = re.compile(r"[“„]([^“”„]+)[”“]|«([^«»]+)»|「([^「」]+)」")
_QUOTED = re.compile(r"""(`+[^`]*`+|"[^"]*"|(?<!\w)'[^']*'(?!\w))""")
_PROSE = re.compile(rf"{_LETTER}[\w -]*[^\W_]")
# In SQL, shells and most languages, the kind of quote matters.
_CODE = re.compile(
    r"[=($<>|\[{]|\s-|\b(SELECT|WHERE|FROM)\b|(?i:\bselect\b.*\bfrom\b|sql|\border by\b|\b(postgres\w*|oracle"
    r"|snowflake|erlang|elixir|prolog|shell|bash|echo|printf"
    r"|strings?|chars?|atoms?|import|json|yaml|write|written|emits?|prints?|values?)\b)"
)

_LATIN_IN_HAN = re.compile(rf"(?<={_HAN}) ?([A-Za-z0-9]+) ?(?={_HAN})")
_STRONG = re.compile(rf"(?<![^\s(])\*\*({_LETTER}(?:[\w ,'’-]*\w)?[:.!]?)\*\*(?![^\s).,:;!?])")
# One word between single marks may be a glob or an identifier.
_STRESSED = re.compile(
    rf"(?<![^\s(])([*_])({_LETTER}+(?: {_LETTER}+)+|(?i:always|never|not|must|only|before|after))\1(?![^\s).,:;!?])"
)

# After a plural or a short start the comma says what the phrase belongs to, as in "delete users, without a backup".
_COMMA = re.compile(rf"^((?:[^\s,]+ ){{3,}}{_LETTER}+(?<![sS])),( with(?:out)? [^,]+)$")
_ARTICLE = re.compile(
    r"\b(tracks|handles|manages|stores|contains|provides|lists|shows|serves|holds|supports|covers) the"
    r"(?= ([a-z]{3,}) [a-z]{3,}(?: |$))"
)
_NEEDS_ARTICLE = word_set(
    "first second third last next only same other most least best latest few many little following previous one two"
)
# With these, a comma or an article may change what is meant.
_REACHING = NEGATIONS | word_set(
    "that which who only except if when unless until and or all every old new any each delete remove drop close reject"
)

_FULL_STOP = re.compile(r"""(?<=[\w)%"`\u0900-\u0963\u0966-\u0dff])[.。।۔]$""")
_HOST_NAME = re.compile(
    r"(?i)\.(com|org|net|dev|info|local|lan|svc|internal|test|example|cloud|app|arpa|[a-z]{2}(?<!py|rs|ts|js|go|md))\.$"
)
_EXCLAMATION = re.compile(r"(?:[!-~]+ ){2,}([A-Za-z]+) ([A-Z][a-z]+s|[a-z]{2,})!$")
# In several languages, and in editors, a name may end with an exclamation mark.
_BEFORE_A_NAME = word_set(
    "use uses using call calls calling invoke invokes prefer run runs type press hit enter called returns with through "
    "over not of to is be are as or and than via by the always never"
)
_WITH_BANG_NAMES = re.compile(
    r"\b(macros?|methods?|bang|ruby|rails|rust|elixir|julia|swift|kotlin|vim|editor|graphql|exclamation|unwrap|optional"
    r"|save|create|update|destroy|reload|sort|println|print|vec|panic|bail|format|assert|todo|dbg|write|important)\b"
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
    is_plain_word = first.rstrip(",").replace("'", "").isalpha() and first[1:].islower() and re.match(r'[\w"`]', rest)
    is_lowered = is_plain_word and not is_about_form and not _ABOUT_A_NAME.match(lowered)
    return text[0].lower() + text[1:] if is_lowered else text


def _in_plain_style(text: str) -> str:
    """Spacing and emphasis inside quotes stay as they are."""
    if not text.isascii() and "`" not in text:
        text = _CURLY.sub(lambda match: f'"{match[match.lastindex or 0]}"', text)
        text = re.sub(r"(?<=\w)’(?=\w)", "'", re.sub(r"(?<!\w)‘([^‘’]+)’(?!\w)", r"'\1'", text))
    pieces = _QUOTED.split(text)
    may_requote = {piece[0] for piece in pieces[1::2]} == {"'"} and not _CODE.search(" ".join(pieces[::2]))
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            piece = re.sub(r"\s+", " ", piece)
            piece = piece if piece.isascii() else _LATIN_IN_HAN.sub(r"\1", piece)
            pieces[index] = _STRESSED.sub(r"\2", _STRONG.sub(r"\1", piece)) if "*" in piece or "_" in piece else piece
        elif may_requote and _PROSE.fullmatch(piece[1:-1]):
            pieces[index] = f'"{piece[1:-1]}"'
    return "".join(pieces)


def _without_filler(text: str) -> str:
    """A lone comma before "with" or "without", and "the" between a verb of description and a longer object."""
    if not (", with" in text or "s the " in text) or _QUOTED.search(text):
        return text
    if not _REACHING.isdisjoint(re.findall(r"[\w']+", text.lower().replace(", without ", " "))):
        return text
    return _ARTICLE.sub(lambda match: match[0] if match[2] in _NEEDS_ARTICLE else match[1], _COMMA.sub(r"\1\2", text))


def _without_final_mark(text: str) -> str:
    if text.endswith("！"):
        return text[:-1] if re.match(_HAN, text[-2:]) else text
    if text.endswith("!"):
        match = _EXCLAMATION.fullmatch(text)
        is_plain = match and match[1].lower() not in _BEFORE_A_NAME and not _WITH_BANG_NAMES.search(text.lower())
        return text[:-1] if is_plain else text
    return text if _HOST_NAME.search(text) else _FULL_STOP.sub("", text)
