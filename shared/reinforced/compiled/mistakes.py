"""numba's reports run to pages. These give the author's line, the cause and a way out."""

import linecache
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from traceback import walk_tb
from types import CodeType

from reinforced.agent.errors import EnvError

_PLACE = re.compile(r'File "(.+)", line (\d+)|(?:at|from) (\S.*?) \((\d+)\)')
_NOISE = re.compile(r"Failed in nopython|During:|File \"|raised from|Pass ")
_ADVICE = {
    r"setattr|for lowering|setitem\(readonly|attribute 'args'": (
        "self holds constants, so keep what changes in State"
    ),
    r"matmul|\bdot\b": "@ needs two arrays of the same kind of float, so use (a * b).sum()",
    r"\bRng\b": (
        "rng draws one number at a time: random, uniform, integers, normal, exponential, poisson or binomial"
    ),
    r"np_random": "draw from rng",
    r"Unknown attribute '.*' of type \w+_[0-9a-f]{20}": (
        "self has only numbers, arrays, text and methods, so copy what you need into one in __init__"
    ),
    r"no field is called|Field '.*' was not found": "name a field of State, or one of metrics",
    r"Untyped global name": "a global must be a number, an array, a tuple or a plain function",
}
_USUAL_ADVICE = "write it with numbers, loops and NumPy's simpler functions"


def mistake_at(file: str, line: int, cause: str, advice: str, details: str = "") -> EnvError:
    name, source = file.removeprefix(f"{Path.cwd()}/"), linecache.getline(file, line).strip()
    return EnvError(
        f"line {line} of {Path(file).name}, `{source}`, cannot be compiled: {cause}; {advice}. "
        "As a plain gymnasium.Env it would train as it is, more slowly",
        f'  File "{name}", line {line}\n    {source}\n{details}',
    )


def explained(error: Exception, files: Collection[str], advance: CodeType) -> EnvError:
    text, ours = re.sub(r"\x1b\[\d+m", "", str(error)), {Path(file).resolve(): file for file in files}
    places = (
        (ours[path], line) for file, line in _places(error, text) if (path := Path(file).resolve()) in ours
    )
    cause = (
        f"no field is called {error}" if isinstance(error, KeyError) else _cause(text) or type(error).__name__
    )
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, cause)), _USUAL_ADVICE)
    if not (place := next(places, None)):  # then it is our own code that cannot use what it was given
        place, advice = (
            (advance.co_filename, advance.co_firstlineno),
            "advance must return a number and a flag",
        )
    return mistake_at(*place, re.sub(r"_[0-9a-f]{20}\b(\(.*\))?", "", cause)[:300], advice)


def _places(error: Exception, text: str) -> Iterator[tuple[str, int]]:
    """From the innermost. Some errors name none, but numba was at work on an instruction that does."""
    for found in _PLACE.finditer(text):
        yield found[1] or found[3], int(found[2] or found[4])
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        if place := getattr(frame.f_locals.get("self"), "loc", None):
            yield str(place.filename), place.line


def _cause(text: str) -> str:
    """From the innermost report that is about the author's code."""
    before = re.split(
        r'\n\s*(?:File "|During:)', text.partition("\nDuring: resolving callee type: BoundF")[0]
    )[0]
    last = re.split(r"Failed in nopython mode pipeline \(step: [^)]*\)", before)[-1]
    lines = [line.strip() for line in last.splitlines() if line.strip() and not _NOISE.match(line.strip())]
    if call := next((line for line in lines if line.startswith(">>> ")), None):
        return f"numba has no {call.removeprefix('>>> ')}"
    return " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]).rstrip(".")
