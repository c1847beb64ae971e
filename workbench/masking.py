"""What a secret looks like. The text tables apply these patterns, in DuckDB's RE2 syntax, inside their views."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from workbench.sqltext import literal

MASK = "[secret]"

# Tool input is JSON, where a line break is spelled with a letter.
_COLOUR = r"(?:\x1b|\\u001[bB])\[[0-9;]*[mK]"
_START = rf"(?:^|[^A-Za-z0-9]|\\[nrt]|{_COLOUR})"
_GAP = rf"(?:[ \t]|\\t|{_COLOUR})"
_QUOTE = r"""(?:\\*["'])?"""
_PASSWORD = "password|passwd|passphrase|pwd"
_NAMES = rf"{_PASSWORD}|secret|(?:secret|api|access|private|account|auth)[_-]?key|token"
_VARIABLES = rf"{_NAMES.upper()}|_PASS|_KEY|_KEY_BASE"
_ANY_NAME = f"(?:(?i:{_NAMES})|{_VARIABLES})"
_DEFAULT = rf"""(?:env|environ\.get|ENV\.fetch)\(\\*["']\w*(?:{_VARIABLES})\\*["'], ?(?:default=)?"""
_FLAG = "--(?:password|token|api-key)[ =]"
_URL_USER = r"""://[^\s:/@"'\\]*:"""
# RE2 cannot look ahead. So this mark goes before each harmless value while the mask is applied, and no secret begins
# with it. Unicode keeps these two code points for a program's own use.
_SPARED = "\ufdd0\ufdd1"
_WORD = rf"""[^\s"'\\$<{{(/{_SPARED}][^\s"'\\]{{5,}}"""  # Not a reference, a placeholder or a path.
_TYPE = rf":(?:{_SPARED})? ?[\w\[\]<>&]+(?: \| \w+)? ?"
_OPENED = rf"""(?:{_QUOTE}{_GAP}*[:=]|{_TYPE}=){_GAP}*\\*["']"""  # From a name to its quoted value.
_PASSWORD_SIGNS = "passw passphrase pwd"
_NAME_SIGNS = f"{_PASSWORD_SIGNS} secret key token"


def _mixed(character: str) -> str:
    """Six or more, with a letter beside a digit."""
    pair = r"(?:[A-Za-z][_.-]?\d|\d[_.-]?[A-Za-z])"
    return "|".join(f"{character}{{{before},}}{pair}{character}{{{4 - before},}}" for before in range(5))


_MIXED = _mixed(r"[\w+/=!@#$%^&*.~-]")


class Kind(NamedTuple):
    """A secret, and the text around it that stays. A match never ends inside a JSON escape."""

    signs: str  # Each match has one of these, in any case. Python's patterns are slow, and run only where one is found.
    before: str
    secret: str
    after: str = ""

    @property
    def pattern(self) -> str:
        return f"({self.before})({self.secret}){self.after}"

    @property
    def replacement(self) -> str:
        return rf"\1{MASK}{self.after}"


KINDS = {
    "private key": Kind(
        "-----begin",
        "",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r'(?:(?:[^"\\]|\\.)*?-----END [A-Z ]*-----|(?:[\sA-Za-z0-9+/=→]|\\[nrt])*)',
    ),
    "Anthropic, OpenAI or OpenRouter key": Kind(
        "sk-", _START, r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|test-\d{6,}|[A-Za-z0-9]{20,})"
    ),
    "AWS access key": Kind("akia asia", _START, r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    "GitHub token": Kind("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    "GitLab token": Kind("glpat-", "", r"glpat-[\w-]{20,}"),
    "Google key": Kind("aiza ya29. gocspx-", "", r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{20,}"),
    "Slack token": Kind("xox xapp-", "", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    "Slack webhook": Kind("hooks.slack", r"hooks\.slack\.com/services/", r"[\w/]{20,}"),
    "Stripe key": Kind("k_ whsec_", _START, r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    "package or model hub token": Kind("npm_ hf_ pypi-", _START, r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}"),
    "JSON Web Token": Kind(".eyj", "", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    "password in a URL": Kind("://", _URL_USER, rf"""[^\s/"'\\{_SPARED}][^\s/"'\\]*""", after="@"),
    "authorization header": Kind(
        "authorization bearer",
        rf"(?i:authorization{_QUOTE}\s*[:=]\s*{_QUOTE}(?:basic|token)|bearer){_GAP}+",
        r"[\w.~+/=-]{16,}",
    ),
    "Groq, xAI or SendGrid key": Kind(
        "gsk_ xai- sg.", _START, r"(?:gsk_|xai-)[A-Za-z0-9]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    ),
    "password in a command": Kind(
        "--password --token --api-key curl", rf"{_FLAG}|curl [^\n|;]*?(?:-u|--user) \w+:", _WORD
    ),
    "MySQL password": Kind("mysql mariadb", r"""(?:mysql|mariadb)\w* (?:[^\n|;]*? )?-p\\*["']?""", _WORD),
    "quoted password": Kind(
        _PASSWORD_SIGNS,
        rf"(?i:{_PASSWORD}){_OPENED}",
        r"""[^\s"'\\$<{),][^\n"'\\]{2,}""",
    ),
    "quoted credential": Kind(
        f"{_NAME_SIGNS} _pass",
        _ANY_NAME + _OPENED,
        r"""[^\s"'\\]{8,}""",
    ),
    "default of a variable": Kind(f"{_NAME_SIGNS} _pass", rf"""{_DEFAULT}\\*["']""", _WORD),
    "credential in a variable": Kind(
        f"{_NAME_SIGNS} _pass", rf"(?:{_VARIABLES})(?:{_COLOUR})*(?:=|:[ \t])(?:{_COLOUR})*", _WORD
    ),
    "password in a sentence": Kind(
        _PASSWORD_SIGNS,
        r"""(?i:pass(?:word|phrase)(?: (?:for|of|to|on)(?: [\w.-]+){1,4})? is):? \\*["'`]?""",
        _mixed(r"[\w!@#%^&*]"),
    ),
    "credential in Markdown": Kind(_NAME_SIGNS, rf"(?i:{_NAMES}|api key)(?:(?:\*\*:|:\*\*) *`?|: *`)", _MIXED),
    "key in a sentence": Kind(
        _NAME_SIGNS,
        r"""(?i:(?:api key|access key|token|secret)(?: (?:for|of|to|on)(?: [\w.-]+){1,4})? is):? \\*["'`]?""",
        r"[\w+/=-]*[A-Za-z0-9]{20,}[\w+/=-]*",
    ),
    # Elsewhere, only a value of six or more characters, with letters and digits, is told from code.
    "unquoted credential": Kind(_NAME_SIGNS, rf"(?i:{_NAMES}){_GAP}*[:=]{_GAP}*", _MIXED),
    # A bare number after a name in double quotes is JSON's, which must stay valid.
    "numeric password or PIN": Kind(
        f"{_PASSWORD_SIGNS} passcode pin",
        rf"(?:(?i:{_PASSWORD}|passcode|pin[_ -]?code)|{_START}(?i:pin))"
        rf"(?:'?{_GAP}*[:=]{_GAP}*| is |{_OPENED})",
        r"\d{4,}\b(?:[!@#$%.-]+\w+)*",
    ),
}
_SIGNS = {sign for kind in KINDS.values() for sign in kind.signs.split()}

# Values that are harmless under any name. People choose passwords that look like words and like code, so these are
# narrow: a call must be spelled as one, and a reference must say what it refers to.
_CREDENTIAL = r"(?i:(?:api|access|auth|secret)?(?:token|key|secret|password))"
_PHRASE = r"[a-z]+(?:[_.:-](?:[a-z]+|v?\d\d?)|[A-Z][a-z]{2,}|Id|At)*"  # Such as `user_id` or `createdAt`.
_PLAIN = {
    "constant": "(?i:true|false|null|none|undefined|enabled|disabled|required|optional)",
    "type": r"string|String|number|boolean|Secret(?:Str|Bytes|String)|Uint8Array|u?int(?:16|32|64)|bytes32"
    r"|OAuth2Token|Ed25519PrivateKey|(?:Optional|Final|ClassVar|Annotated|Mapped|Option|Vec)[\[<][\w\[\]<>&]+",
    "variable": r"\$\{\w+\}|\$[A-Z]+(?:_[A-Z0-9]+)*|%[A-Z_]+%|\$?\{\{ ?[\w.]+ ?\}\}|\{[a-z_.]+\}|\$\([a-z][\w ./~-]*\)"
    r"|(?:process\.env|import\.meta\.env|os\.environ)[./]\w+|\$?env:[A-Z_]+",
    "name": r"(?:[A-Z]+_){0,2}(?:API_KEY|(?:ACCESS|API|AUTH|BOT|GH|GITHUB|HF|NPM)_TOKEN)|TOKEN|PASSWORD"
    r"|api_key|apiKey|access_token|accessToken"
    r"|(?:self|this|settings|config|args|env|secrets|var|request|req|response|data)\.(?:\w{3,}\.)?"
    rf"(?:(?:\w*_)?{_CREDENTIAL}|[a-z]\w*(?:Token|Key|Secret|Password))",
    "placeholder": rf"(?i:(?:your|insert|replace)(?:(?:[_ -][a-z]+){{0,3}}[_ -])?{_CREDENTIAL}(?:[_ -]here)?"
    rf"|(?:api[_-]?)?{_CREDENTIAL}[_-](?:goes[_-])?here|\[?(?:redacted|placeholder)\]?|\[secret\])"
    r"|<\|?/?[A-Za-z_ -]+\|?>|(?:[a-z]{2,6}[_-]){0,3}(?:[xX]{4,}|\*{3,}|\.\.\.|…)",
    "path": r"(?:~|\.\.?)/[a-z.][\w./-]*|[a-z/][a-z0-9_./-]*\.(?:pem|p8|p12|json)",
}
_FUNCTION = r"[a-z]{2,}\d*(?:[_.][a-z][a-z0-9]+|[A-Z][a-z]{2,})+|getenv|env|ENV|input|getpass"
_END = r"""[,;.:)\]}`]*(?:[\s"'\\]|$)|[,&][a-z_]+="""
_ARGUMENTS = rf"\d{{0,2}}|(?:[A-Z_]{{3,}}|{_PHRASE})(?:[,.(\[][\w,.:()\[\]]*)?"
_CALL = rf"""(?:{_FUNCTION})(?:\((?:{_ARGUMENTS})(?:\)(?:{_END}|\.[a-z]\w+\()|, |\\*["'])|[(\[]\\*["'])"""
_HOST = r"""@[^\s/"'\\@]*(?:[\s/"'\\]|$)"""  # With a second @, the first is part of the password.


def _whole(value: str) -> str:
    """Up to the closing quote, if it has an opening one."""
    return rf"""{_GAP}*(?:\\*["'`](?:{value})\\*["'`]\B|(?:{value})(?:{_END}))"""


_ANY_PLAIN = "|".join(_PLAIN.values())
_ASSIGNED = rf"{_QUOTE}{_GAP}*[:=]"
_ALONE = rf"(?:\b|\\[nrt]|{_COLOUR})"  # Not the end of a longer name.
# What leads up to a harmless value, and that value.
_HARMLESS = [
    (
        rf"{_ANY_NAME}{_ASSIGNED}|{_FLAG}|{_DEFAULT}|(?i:bearer)",
        rf"{_whole(_ANY_PLAIN)}|{_GAP}*(?:{_CALL})",
    ),
    (f"{_ANY_NAME}{_TYPE}=", _whole(_ANY_PLAIN)),
    # A count, a limit or a price. Under any other name, a number may be a PIN.
    (
        rf"(?:{_START}(?i:max|min|num|per|total|input|output|context|prompt|completion|thinking|cached|eos|bos|pad)"
        rf"|[a-z](?:Per|Max|Min))(?i:[_-]?token){_ASSIGNED}",
        _whole(r"\d{1,9}(?:[_,]\d{3})*(?:\.\d+)?(?:[eE]-?\d+|[kKmM])?"),
    ),
    # Columns and the like. After a service's name, some are credentials: `AZURE_STORAGE_KEY`.
    (
        rf"(?:FOREIGN|SORT|PARTITION|CACHE|META|METADATA|{_ALONE}(?:PRIMARY|STORAGE|ROUTING|QUERY|CONFIG|SETTINGS))"
        rf"_KEY{_ASSIGNED}",
        _whole(_PHRASE),
    ),
    (f"{_ALONE}(?:PWD|OLDPWD|pwd){_ASSIGNED}", _whole(r"/(?:[a-z]{3,}|Users|Volumes)/[\w./-]+")),
    (_FLAG, rf"(?:option|argument|parameter|instead|--[a-z-]+)(?:{_END})"),
    (_URL_USER, rf"""(?:{_PLAIN["variable"]}|{_PLAIN["placeholder"]}|PASSWORD|TOKEN){_HOST}"""),
    ("://user(?:name)?:", f"pass(?:word)?{_HOST}"),
    ("(?i:pass(?:word|phrase)) is", r" \d+ (?:bits|bytes|chars|characters)"),
    (f"pin{_ASSIGNED}", _whole(r"\d+(?:\.\d+)+")),  # A version.
]
_SPARING = [(f"({lead})({value})", rf"\1{_SPARED}\2") for lead, value in _HARMLESS]


def suspect_sql(text: str) -> str:
    """One pass tells that most texts hold no secret. `regexp_matches` would take DuckDB twice as long to prepare."""
    return f"regexp_extract({text}, {literal('|'.join(kind.pattern for kind in KINDS.values()))}) != ''"


def mask_sql(text: str) -> str:
    """An SQL expression for `text` with every secret replaced."""
    masked = _replaced_sql(text, _steps(KINDS.values()))
    return f"case when {suspect_sql(text)} then replace({masked}, {literal(_SPARED)}, '') else {text} end"


def secrets_sql(text: str) -> str:
    """An SQL expression for a list of each `secret` in `text`, with its `kind`. The more exact has the lower `rank`."""
    lists = (
        f"[{{'secret': one, 'kind': {literal(name)}, 'rank': {rank}}} "
        f"for one in regexp_extract_all(spared, {literal(kind.pattern)}, 2)]"
        for rank, (name, kind) in enumerate(KINDS.items())
    )
    return f"[list_concat({', '.join(lists)}) for spared in [{_replaced_sql(text, _SPARING)}]][1]"


def masked(value: Any) -> Any:
    """The same mask on every text in some lists and dicts, for a command that has no other need of DuckDB."""
    if isinstance(value, dict):
        return {name: masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(masked, value))
    if isinstance(value, str) and (signs := set(filter(value.lower().__contains__, _SIGNS))):
        kinds = [kind for kind in KINDS.values() if not signs.isdisjoint(kind.signs.split())]
        if any(_compiled(kind.pattern).search(value) for kind in kinds):
            for pattern, replacement in _steps(kinds):
                value = _compiled(pattern).sub(replacement, value)
            return value.replace(_SPARED, "")
    return value


def masked_fields(value: Any, name: str = "") -> Any:
    """Also a value that only its name shows to be a secret, as in `{"password": …}`."""
    if isinstance(value, dict):
        return {key: masked_fields(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_fields(item, name) for item in value]
    if isinstance(value, int) and _compiled(KINDS["numeric password or PIN"].pattern).search(f"{name}={value}"):
        return MASK
    if name and isinstance(value, str):
        unquoted = re.sub(r"""["'\\\n]""", "x", value)  # In a text these would end the secret.
        if masked(f'{name}="{unquoted}"').startswith(f'{name}="{MASK}') and not masked(unquoted).startswith(MASK):
            return MASK
    return masked(value)


def _steps(kinds: Iterable[Kind]) -> list[tuple[str, str]]:
    return [*_SPARING, *((kind.pattern, kind.replacement) for kind in kinds)]


def _replaced_sql(text: str, steps: list[tuple[str, str]]) -> str:
    for pattern, replacement in steps:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
    return text


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
