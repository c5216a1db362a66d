"""The settings that select each sub-agent's variables, shared by SVC and stable SVC."""

from typing import ClassVar, override

from hrljax.errors import InputError
from hrljax.fields import Count, setting
from hrljax.settings.base import Settings


class CombinationsMixin(Settings):
    """A mixin for learners with one table for each of many combinations of variables."""

    creatures_per_core: ClassVar[int] = 500
    gpu_width: ClassVar[int] = 8192

    k: Count | None = setting(
        None, "the number of variables per sub-agent; default 4, or all if fewer", static=True
    )
    combinations: tuple[tuple[str, ...], ...] | None = setting(
        None, "each sub-agent's variables, instead of k: [[x,y,health],[x,y]]", static=True
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.combinations is not None:
            ignored["k"] = "combinations is set"
        return ignored

    @override
    def check(self) -> None:
        super().check()
        if self.combinations is None:
            return
        if not self.combinations or not all(self.combinations):
            raise InputError("combinations should hold one or more lists of variables, none empty")
        name_sets = [frozenset(names) for names in self.combinations]
        for names, name_set in zip(self.combinations, name_sets, strict=True):
            if len(name_set) < len(names) or name_sets.count(name_set) > 1:
                raise InputError(
                    f"combinations has a repeated variable or combination: {list(names)}"
                )
