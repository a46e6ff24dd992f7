"""An unpacked bundle as a process's code: where its modules are, and what `module:Name` stands for."""

import glob
import importlib
import inspect
import os
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from reinforced.agent.errors import EnvError, importing, traceback_of
from reinforced.environments.catalogue import spelt
from reinforced.spec.validation import suggest


def tops(folder: Path) -> list[Path]:
    """Where a bundle's own files may begin: people also zip the folder itself."""
    first, *others = folder.iterdir()
    return [folder, first] if first.is_dir() and not others else [folder]


@dataclass(frozen=True)
class BundledCode:
    entry: str  # the environment's id
    folder: Path
    libraries: Sequence[str] = ()  # that its requirements added

    def load(self) -> None:
        """Import the module, and register the environment under `entry`. This changes the current folder."""
        for library in self.libraries:
            site.addsitedir(library)  # at the end of the path, where it can replace nothing
        before = dict(gymnasium.registry)
        with importing(self.entry.partition(":")[0]):
            module = self._import()
        new = {key: each for key, each in gymnasium.registry.items() if each is not before.get(key)}
        gymnasium.registry[self.entry] = self._registration(module, new)

    def _import(self) -> ModuleType:
        name = self.entry.partition(":")[0]
        first = name.partition(".")[0]
        homes = [(top, home) for top in tops(self.folder) for home in (top, top / "src")]
        holding = [
            pair
            for pair in homes
            if (pair[1] / f"{first}.py").exists() or any((pair[1] / first).rglob("*.py"))
        ]
        # In `shop/shop.py`, `shop:Shop` means the file.
        top, home = next((pair for pair in holding if _has_module(pair[1], name)), (holding or homes)[0])
        innermost = homes[-1][0]
        os.chdir(innermost if (innermost / "__init__.py").exists() else top)
        sys.path.insert(0, str(home))
        # As part of a package if it is one, or if a module such as `queue` has taken its name.
        if holding and "." not in home.name and ((home / "__init__.py").exists() or first in sys.modules):
            sys.path.insert(1, str(home.parent))
            name = f"{home.name}.{name}"
        importlib.invalidate_caches()
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise EnvError(self._why_missing(name, error), traceback_of(error)) from error

    def _why_missing(self, name: str, error: ModuleNotFoundError) -> str:
        module = self.entry.partition(":")[0]
        if not f"{name}.".startswith(f"{error.name}."):
            fix = "send that with the code, or name its package in a requirements.txt there"
            if sent := next(self.folder.rglob(f"{glob.escape(error.name or '')}.py"), None):
                fix = f"import it by its full name, or give --code the folder {sent.parent.name} itself"
            return f"the module {module} could not be imported: ModuleNotFoundError: {error}; {fix}"
        files = (file.relative_to(self.folder).with_suffix("") for file in self.folder.rglob("*.py"))
        modules = sorted(".".join(file.parts) for file in files)
        return f"the code has no module {module}; {suggest(module, modules)}"

    def _registration(self, module: ModuleType, registered: dict[str, EnvSpec]) -> EnvSpec:
        module_name, _, name = self.entry.partition(":")
        if name not in registered and self._makes_envs(maker := getattr(module, name, None)):
            return EnvSpec("Bundled", entry_point=maker)
        if env_id := spelt(name, registered):
            return registered[env_id]
        classes = [
            key
            for key, each in vars(module).items()
            if _is_env(each) and each.__module__[:10] != "gymnasium."
        ]
        fix = suggest(name, [*classes, *registered])
        raise EnvError(f"{module_name} has no class, function or registered id {name}; {fix}")

    def _makes_envs(self, maker: Any) -> bool:
        """Not just any function that the module imports: a policy file from anyone can name one."""
        file = getattr(inspect.getmodule(maker), "__file__", None) or ""
        return _is_env(maker) or (callable(maker) and Path(file).is_relative_to(self.folder))


def _has_module(home: Path, name: str) -> bool:
    """A package with an empty `__init__.py` holds no environment."""
    path = home.joinpath(*name.split("."))
    return any(file.is_file() and file.stat().st_size for file in (Path(f"{path}.py"), path / "__init__.py"))


def _is_env(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, gymnasium.Env)
