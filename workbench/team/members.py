"""Who is in which team, by `[teams]` in config.toml. A user is in the first that has the name or a pattern for it."""

from fnmatch import fnmatchcase

from workbench.config import Config


class Teams:
    def __init__(self, config: Config) -> None:
        listed = [
            (one, team)
            for team, given in config.teams.items()
            for one in ([given] if isinstance(given, str) else given)
        ]
        self._patterns = [(place, one.lower(), team) for place, (one, team) in enumerate(listed) if {*"*?["} & {*one}]
        self._named: dict[str, tuple[int, str, str]] = {}
        for place, (name, team) in enumerate(listed):
            if not {*"*?["} & {*name}:
                self._named.setdefault(name.lower(), (place, name, team))

    def of(self, user: str | None) -> str | None:
        if not user:
            return None
        fitting = [one for one in self._patterns if fnmatchcase(user.lower(), one[1])]
        fitting += filter(None, [self._named.get(user.lower())])
        return min(fitting)[2] if fitting else None

    def absent(self, users: set[str]) -> list[str]:
        """Those who are listed by name, and are not among these."""
        present = {user.lower() for user in users}
        return [name for plain, (_, name, _) in self._named.items() if plain not in present]
