"""Joins the app's ES modules into one script, so that a phone gets them in one request."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from fieldkey.errors import FieldkeyError

_NAMES = r"\{(?P<names>[\w\s,]*)\}"
_FROM = r' from "(?P<path>\.[\w./-]+)";'
_IMPORT = re.compile(rf"^import (?:{_NAMES}|\* as (?P<whole>\w+)|(?P<default>\w+)){_FROM}", re.M)
_EXPORT_LIST = re.compile(rf"^export {_NAMES}(?:{_FROM}|;)", re.M)
_EXPORT = re.compile(r"^export (?=(?:const|class|(?:async )?function\*?) (\w+))", re.M)
_DEFAULT = re.compile(r"^export default (?=[{\[])", re.M)
_SEVERAL_CONSTANTS = re.compile(r"^export const \w+ = [^(\[{\n]*, \w+ =.*", re.M)
_LEFT_OVER = re.compile(
    r"^[ \t]*(?:import|export)\b(?!\w|:).*|^(?:(?:const|let) [^=\n]+= )?await\b.*|\bimport(?:\(|\.meta(?!\.url)).*",
    re.M,
)
_LOADER = """const $loaded = new Map();
function $load(name) {
  if (!$loaded.has(name)) $loaded.set(name, $modules[name]());
  return $loaded.get(name);
}
"""


def join(sources: Mapping[str, str], entries: Iterable[str], outside: Iterable[str] = ()) -> str:
    """Return a script whose `$load(path)` runs a module once and gives its exports.

    It holds `entries` and what they import, but for the modules in `outside`, which it imports. It belongs in a
    folder directly below the app's. Syntax that would change its meaning here is refused.
    """
    modules: dict[str, _Module] = {}
    waiting, imported = list(entries), list(outside)
    while waiting:
        path = waiting.pop()
        if path not in modules and path not in imported:
            modules[path] = _Module(path, sources[path])
            waiting += [each for each in modules[path].needs if each in sources]
    for module in modules.values():
        module.check_imports(modules, imported)
    try:
        TopologicalSorter({path: module.needs for path, module in modules.items()}).prepare()
    except CycleError as error:
        raise _refusal(error.args[1][0], f"these import each other: {', '.join(error.args[1])}") from error
    lines = [f'import * as $outside{number} from "../{path}";' for number, path in enumerate(imported)]
    lines.append("const $modules = {")
    lines += [f'"{path}": () => $outside{number},' for number, path in enumerate(imported)]
    lines += [f'"{path}"() {{\n"use strict";\n{modules[path].body}}},' for path in sorted(modules)]
    return "\n".join([*lines, "};", _LOADER])


class _Module:
    """Rewrites one module as the body of a function that returns its exports."""

    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.needs: dict[str, set[str]] = {}
        self.exports = {name: name for name in _EXPORT.findall(source)}
        self._imports: list[str] = []
        body = _EXPORT.sub("", _EXPORT_LIST.sub(self._export_list, _IMPORT.sub(self._import, source)))
        if _DEFAULT.search(body):
            body, self.exports["default"] = _DEFAULT.sub("const $default = ", body), "$default"
        if found := _LEFT_OVER.search(body) or _SEVERAL_CONSTANTS.search(source):
            raise _refusal(path, f"`{found[0].strip()}` is not among the forms that can be joined")
        body = body.replace("import.meta.url", f'new URL("../{path}", import.meta.url).href')
        exports = ", ".join(f"{name}: {value}" for name, value in self.exports.items())
        self.body = "\n".join([*self._imports, body, f"return {{ {exports} }};\n"])

    def check_imports(self, modules: Mapping[str, "_Module"], outside: list[str]) -> None:
        """Refuse a module or a name that is not there, as a browser would."""
        for path, names in self.needs.items():
            if path in outside:
                continue
            if path not in modules:
                raise _refusal(self.path, f"there is no {path}")
            if missing := names - modules[path].exports.keys():
                raise _refusal(self.path, f"{path} does not export {min(missing)}")

    def _load(self, relative: str, names: Iterable[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), relative))
        self.needs.setdefault(path, set()).update(names)
        return f'$load("{path}")'

    def _import(self, found: re.Match[str]) -> str:
        pairs = [("default", found["default"])] if found["default"] else _pairs(found["names"] or "")
        target = found["whole"] or "{ " + ", ".join(f"{theirs}: {ours}" for theirs, ours in pairs) + " }"
        self._imports.append(f"const {target} = {self._load(found['path'], (theirs for theirs, _ in pairs))};")
        return ""

    def _export_list(self, found: re.Match[str]) -> str:
        for inner, outer in _pairs(found["names"]):
            self.exports[outer] = f"{self._load(found['path'], [inner])}.{inner}" if found["path"] else inner
        return ""


def _pairs(names: str) -> list[tuple[str, str]]:
    """Read `a, b as c` as (a, a) and (b, c)."""
    return [(words[0], words[-1]) for each in names.split(",") if (words := each.split())]


def _refusal(path: str, cause: str) -> FieldkeyError:
    return FieldkeyError(f"The app's module {path} cannot be joined with the others: {cause}.")
