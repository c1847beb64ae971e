"""What a secret looks like. The text tables apply these patterns, in DuckDB's RE2 syntax, inside their views."""

import re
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
_WORD = r"""[^\s"'\\$<{(/][^\s"'\\]{5,}"""  # Not a reference, a placeholder or a path.
_CHARACTER, _MIXED = r"[\w+/=!@#$%^&*.~-]", r"(?:[A-Za-z][_.-]?\d|\d[_.-]?[A-Za-z])"


class Kind(NamedTuple):
    """A secret, and the text around it that stays. A match never ends inside a JSON escape."""

    before: str
    secret: str
    after: str = ""


KINDS = {
    "private key": Kind(
        "",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r'(?:(?:[^"\\]|\\.)*?-----END [A-Z ]*-----|(?:[\sA-Za-z0-9+/=→]|\\[nrt])*)',
    ),
    "Anthropic, OpenAI or OpenRouter key": Kind(
        _START, r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|test-\d{6,}|[A-Za-z0-9]{20,})"
    ),
    "AWS access key": Kind(_START, r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    "GitHub token": Kind("", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    "GitLab token": Kind("", r"glpat-[\w-]{20,}"),
    "Google key": Kind("", r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{20,}"),
    "Slack token": Kind("", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    "Slack webhook": Kind(r"hooks\.slack\.com/services/", r"[\w/]{20,}"),
    "Stripe key": Kind(_START, r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    "package or model hub token": Kind(_START, r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}"),
    "JSON Web Token": Kind("", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    "password in a URL": Kind(r"""://[^\s:/@"'\\]*:""", r"""[^\s/"'\\]+""", after="@"),
    "authorization header": Kind(
        rf"(?i:authorization{_QUOTE}\s*[:=]\s*{_QUOTE}(?:basic|token)|bearer){_GAP}+", r"[\w.~+/=-]{16,}"
    ),
    "Groq, xAI or SendGrid key": Kind(_START, r"(?:gsk_|xai-)[A-Za-z0-9]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}"),
    "password in a command": Kind(r"""--(?:password|token|api-key)[ =]|curl [^\n|;]*?(?:-u|--user) \w+:""", _WORD),
    "MySQL password": Kind(r"""(?:mysql|mariadb)\w* (?:[^\n|;]*? )?-p\\*["']?""", _WORD),
    "quoted password": Kind(
        rf"""(?i:{_PASSWORD}){_QUOTE}{_GAP}*[:=]{_GAP}*\\*["']""", r"""[^\s"'\\$<{),][^\n"'\\]{2,}"""
    ),
    "quoted credential": Kind(
        rf"""(?:(?i:{_NAMES})|{_VARIABLES}){_QUOTE}{_GAP}*[:=]{_GAP}*\\*["']""", r"""[^\s"'\\]{8,}"""
    ),
    "credential in a variable": Kind(rf"(?:{_VARIABLES})(?:{_COLOUR})*(?:=|:[ \t])(?:{_COLOUR})*", _WORD),
    "password in a sentence": Kind(
        r"""(?i:pass(?:word|phrase)(?: (?:for|of|to|on)(?: [\w.-]+){1,4})? is):? \\*["'`]?""",
        "|".join(rf"[\w!@#%^&*]{{{before},}}{_MIXED}[\w!@#%^&*]{{{4 - before},}}" for before in range(5)),
    ),
    "credential in Markdown": Kind(
        rf"(?i:{_NAMES}|api key)(?:(?:\*\*:|:\*\*) *`?|: *`)",
        "|".join(f"{_CHARACTER}{{{before},}}{_MIXED}{_CHARACTER}{{{4 - before},}}" for before in range(5)),
    ),
    "key in a sentence": Kind(
        r"""(?i:(?:api key|access key|token|secret)(?: (?:for|of|to|on)(?: [\w.-]+){1,4})? is):? \\*["'`]?""",
        r"[\w+/=-]*[A-Za-z0-9]{20,}[\w+/=-]*",
    ),
    # Elsewhere, only a value of six or more characters, with letters and digits, is told from code.
    "unquoted credential": Kind(
        rf"(?i:{_NAMES}){_GAP}*[:=]{_GAP}*",
        "|".join(f"{_CHARACTER}{{{before},}}{_MIXED}{_CHARACTER}{{{4 - before},}}" for before in range(5)),
    ),
}


# Each match has one of its kind's signs, in any case. Python's patterns are slow, and run only where one is found.
_PASSWORD_SIGNS = ("passw", "passphrase", "pwd")
_NAME_SIGNS = (*_PASSWORD_SIGNS, "secret", "key", "token")
_SIGNS = {
    "private key": ("-----begin",),
    "Anthropic, OpenAI or OpenRouter key": ("sk-",),
    "AWS access key": ("akia", "asia"),
    "GitHub token": ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    "GitLab token": ("glpat-",),
    "Google key": ("aiza", "ya29.", "gocspx-"),
    "Slack token": ("xox", "xapp-"),
    "Slack webhook": ("hooks.slack",),
    "Stripe key": ("k_", "whsec_"),
    "package or model hub token": ("npm_", "hf_", "pypi-"),
    "JSON Web Token": (".eyj",),
    "password in a URL": ("://",),
    "authorization header": ("authorization", "bearer"),
    "Groq, xAI or SendGrid key": ("gsk_", "xai-", "sg."),
    "password in a command": ("--password", "--token", "--api-key", "curl "),
    "MySQL password": ("mysql", "mariadb"),
    "quoted password": _PASSWORD_SIGNS,
    "quoted credential": (*_NAME_SIGNS, "_pass"),
    "credential in a variable": (*_NAME_SIGNS, "_pass"),
    "password in a sentence": _PASSWORD_SIGNS,
    "credential in Markdown": _NAME_SIGNS,
    "key in a sentence": _NAME_SIGNS,
    "unquoted credential": _NAME_SIGNS,
}
_ALL_SIGNS = {sign for name in KINDS for sign in _SIGNS[name]}

_PATTERNS = {name: f"({before})({secret}){after}" for name, (before, secret, after) in KINDS.items()}


def has_secret_sql(text: str) -> str:
    return f"regexp_matches({text}, {literal('|'.join(_PATTERNS.values()))})"


def mask_sql(text: str) -> str:
    """An SQL expression for `text` with every secret replaced."""
    masked = text
    for pattern, kind in zip(_PATTERNS.values(), KINDS.values(), strict=True):
        replacement = rf"\1{MASK}{kind.after}"
        masked = f"regexp_replace({masked}, {literal(pattern)}, {literal(replacement)}, 'g')"
    # One pass tells that most texts hold no secret.
    return f"case when {has_secret_sql(text)} then {masked} else {text} end"


def masked(value: Any) -> Any:
    """The same mask on every text in some lists and dicts, for a command that has no other need of DuckDB."""
    if isinstance(value, dict):
        return {name: masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(masked, value))
    if isinstance(value, str) and (signs := set(filter(value.lower().__contains__, _ALL_SIGNS))):
        for name, kind in KINDS.items():
            if not signs.isdisjoint(_SIGNS[name]):
                value = _compiled(name).sub(rf"\1{MASK}{kind.after}", value)
    return value


def masked_fields(value: Any, name: str = "") -> Any:
    """Also a text that only its name shows to be a secret, as in `{"password": …}`."""
    if isinstance(value, dict):
        return {key: masked_fields(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_fields(item, name) for item in value]
    if name and isinstance(value, str):
        unquoted = re.sub(r"""["'\\\n]""", "x", value)  # In a text these would end the secret.
        if masked(f'{name}="{unquoted}"').startswith(f'{name}="{MASK}') and not masked(unquoted).startswith(MASK):
            return MASK
    return masked(value)


@cache
def _compiled(name: str) -> re.Pattern[str]:
    return re.compile(_PATTERNS[name], re.ASCII)


def secrets_sql(text: str) -> str:
    """An SQL expression for a list of each `secret` in `text`, with its `kind`. The more exact has the lower `rank`."""
    lists = (
        f"[{{'secret': one, 'kind': {literal(name)}, 'rank': {rank}}} "
        f"for one in regexp_extract_all({text}, {literal(pattern)}, 2)]"
        for rank, (name, pattern) in enumerate(_PATTERNS.items())
    )
    return f"list_concat({', '.join(lists)})"
