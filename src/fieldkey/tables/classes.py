"""The classes table: names, taxonomy and hazards for each label."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.spreadsheet import unescaped
from fieldkey.tables.hazard_words import (
    UNCERTAIN_HAZARD,
    is_hazard_heading,
    is_safety_heading,
    is_sensitive_heading,
    is_uncertain,
    read_grade,
    read_hazard,
    read_sensitive,
)
from fieldkey.tables.labels import commonest_spellings, label_key, match_labels, nearest_spelling, normalise_label
from fieldkey.tables.own_tables import read_own_table
from fieldkey.tables.ranges import months_cell, read_months, read_regions
from fieldkey.tables.reading import Row, Table, read_table, with_missing_emptied
from fieldkey.tables.slipped_cells import check_harmless_rows, check_short_rows

_FIELDS = ("scientific_name", "common_name", "genus", "family", "kingdom", "group", "hazard", "advice", "notes")
_COLUMNS = (*_FIELDS, "hazard_grade", "sensitive", "regions", "months")
_TAXA = ("genus", "family", "kingdom", "group")
_STORED_ONLY_IF_SET = ("kingdom", "sensitive", "hazard_grade", "regions", "months")
_TRANSLATION = re.compile(r"(common_name|group|hazard|advice|notes)_[a-z]{2,3}(_[a-z0-9]{2,4})?")


@dataclass(frozen=True)
class ClassInfo:
    """Holds what is known of one label. `translations` is keyed by column, such as `common_name_es`."""

    label: str
    scientific_name: str = ""
    common_name: str = ""
    genus: str = ""
    family: str = ""
    group: str = ""
    hazard: str = ""
    advice: str = ""
    notes: str = ""
    translations: dict[str, str] = field(default_factory=dict, hash=False)
    kingdom: str = ""
    sensitive: bool = False
    hazard_grade: float = 0  # higher is graver; 0 is ungraded
    regions: tuple[str, ...] = ()  # none means everywhere
    months: tuple[int, ...] = ()  # from 1; none means all year

    def range_cells(self) -> dict[str, str]:
        """Write the regions and the months as a table's cells."""
        return {"regions": "; ".join(self.regions), "months": months_cell(self.months)}

    @model_serializer(mode="wrap")
    def _stored(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out the newer fields where unset: a key's ID hashes this, and must outlast an upgrade."""
        return {name: value for name, value in serialise(self).items() if value or name not in _STORED_ONLY_IF_SET}


@dataclass(frozen=True)
class ClassTable:
    """Holds what the tables say of each label. `has_hazard_column` tells whether any of them has one."""

    classes: dict[str, ClassInfo]
    warnings: list[str]
    has_hazard_column: bool = False

    def describe_hazards(self) -> list[str]:
        """List the classes taken as hazardous, harmless and sensitive, in full, for the table's author to check."""
        labels = defaultdict(list)
        for info in self.classes.values():
            labels[info.hazard].append(info.label)
        harmless = labels.pop("", [])
        lines = [f"Hazard {hazard!r}: {', '.join(names)}" for hazard, names in labels.items()]
        if harmless and self.has_hazard_column:
            lines.append(f"Taken as harmless: {', '.join(harmless)}")
        if sensitive := [info.label for info in self.classes.values() if info.sensitive]:
            lines.append(f"Sensitive, so Darwin Core records round their places: {', '.join(sensitive)}")
        return lines


def join_classes(
    fetched: Sequence[Path],
    given: Path | None,
    labels: Sequence[str],
    also_known: Sequence[str] = (),
    inherited: Sequence[tuple[Path, Sequence[ClassInfo]]] = (),
) -> ClassTable:
    """Join the classes of earlier keys, the tables that came with fetched photos, and the one that the user gives.

    The filled cells of a later one replace those of an earlier one.

    There is an entry for every one of `labels`, and for those of `also_known` that have a row.
    """
    known = list(dict.fromkeys([*labels, *also_known]))
    joined = ClassTable({label: ClassInfo(label) for label in labels}, [])
    tables = [_as_table(*each) for each in inherited] + [read_own_table(path, ["label"]) for path in fetched]
    described: set[str] = set()
    for table in tables:
        # A fetched table may have rows for photos that have not come, and none for another source's.
        matches = match_labels((row.cells["label"] for row in table.rows), known)
        rows = [row for row in table.rows if row.cells["label"] in matches]
        joined = _add_table(joined, replace(table, rows=rows), [], known)
        described.update(matches.values())
    if given:
        tables.append(table := _read_given(given, set(known)))
        in_keys = match_labels((info.label for _, classes in inherited for info in classes), known).values()
        excused = set(in_keys) if _has_hazards(table) else described.union(in_keys)
        joined = _add_table(joined, table, [label for label in labels if label not in excused], known)
    _check_hazards_agree(inherited, tables[-1].rows if given else [], known)
    _check_all_assessed(tables, labels)
    harmless = {label for label, info in joined.classes.items() if not info.hazard}
    doubts = []
    for table in reversed(tables[len(inherited) :]):  # a key keeps no `no`, and its table was checked when it was made
        doubts += check_harmless_rows(table, known, harmless)
        harmless -= set(
            match_labels((row.cells["label"] for row in table.rows if row.cells.get("hazard")), known).values()
        )
    classes = _with_regions_spelt_alike(joined.classes)
    return ClassTable(classes, joined.warnings + doubts, any("hazard" in table.columns for table in tables))


def _with_regions_spelt_alike(classes: dict[str, ClassInfo]) -> dict[str, ClassInfo]:
    spelt = commonest_spellings(name for info in classes.values() for name in info.regions)
    return {label: replace(c, regions=tuple(sorted(spelt[n] for n in c.regions))) for label, c in classes.items()}


def _as_table(key: Path, classes: Sequence[ClassInfo]) -> Table:
    """Write a key's classes as the table that they came from. An empty `hazard` cannot undo another key's."""
    fields = [name for name in _FIELDS if name != "hazard" or any(info.hazard for info in classes)]
    translations = dict.fromkeys(name for info in classes for name in info.translations)
    columns = ["label", *fields, "sensitive", "hazard_grade", "regions", "months", *translations]
    cells = (
        vars(info)
        | info.translations
        | info.range_cells()
        | {"sensitive": "yes" * info.sensitive, "hazard_grade": str(info.hazard_grade)}
        for info in classes
    )
    rows = [Row(line, {name: own.get(name, "") for name in columns}) for line, own in enumerate(cells, 1)]
    return Table(key, columns, {name: name for name in columns}, rows)


def _read_given(path: Path, known: Container[str]) -> Table:
    table = read_table(path, ["label"])
    if not table.rows:
        raise FieldkeyError(f"{path} has no rows below its header. Add one row a label.")
    for row in table.rows:
        # It may be a table of ours, or copied from one.
        row.cells.update({column: unescaped(cell) for column, cell in row.cells.items() if cell not in known})
    return table


def _has_hazards(table: Table) -> bool:
    return any(_hazard_of(row) for row in table.rows)


def _check_hazards_agree(
    keys: Sequence[tuple[Path, Sequence[ClassInfo]]], given: Sequence[Row], known: Sequence[str]
) -> None:
    """Refuse keys that give one class different hazards, unless a given row says which holds."""
    settled = match_labels((row.cells["label"] for row in given if row.cells.get("hazard")), known).values()
    hazards: dict[str, dict[str, str]] = defaultdict(dict)
    for path, classes in keys:
        for info in classes:
            if info.hazard:
                hazards[label_key(info.label)].setdefault(info.hazard.casefold(), f"{info.hazard!r} in {path}")
    said = {label: hazards[label_key(label)].values() for label in known if label not in settled}
    if disputed := [f"{label} has {' and '.join(each)}" for label, each in said.items() if len(each) > 1]:
        raise FieldkeyError(
            f"The keys differ on hazards: {list_some(disputed, str)}. Give --classes a table with a row for each such "
            "class, with the hazard and the advice that hold."
        )


def _check_all_assessed(tables: Sequence[Table], labels: Sequence[str]) -> None:
    """In a key with hazards, a label that no hazard column covers would pass for harmless."""
    names = (row.cells["label"] for table in tables if "hazard" in table.columns for row in table.rows)
    assessed = set(match_labels(names, labels).values())
    with_hazards = next(filter(_has_hazards, tables), None)
    if with_hazards and (others := [label for label in labels if label not in assessed]):
        raise FieldkeyError(
            f"{with_hazards.path} has hazards, but no row for {list_some(others)}. "
            "Give --classes a table with a row for each, with its hazard or 'no'."
        )


def _add_table(over: ClassTable, table: Table, need_a_row: Sequence[str], known: Sequence[str]) -> ClassTable:
    _check_na_is_no_region(table)
    # A hazard that is not known is still a hazard, and a folder may be named NA.
    table = with_missing_emptied(table, set(table.columns) - {"label", "hazard", "sensitive"})
    warnings = _check_columns(table) + _check_hazard_cells(table)
    check_short_rows(table)

    matches = match_labels((row.cells["label"] for row in table.rows), known)
    if mismatch := _describe_mismatch(table, need_a_row, known, matches):
        if _has_hazards(table):
            raise FieldkeyError(f"{mismatch} The table has hazards, so rows and labels must match in full.")
        warnings.append(mismatch)

    classes = dict(over.classes)
    says_of_hazard = {matches.get(row.cells["label"]) for row in table.rows if row.cells.get("hazard")}
    says_where = {matches.get(row.cells["label"]) for row in table.rows if row.cells.get("regions")}
    for label, info in _describe_classes(table, matches).items():
        classes[label] = _laid_over(classes.get(label, info), info, label in says_of_hazard, label in says_where)
        if info.hazard_grade and not classes[label].hazard and label not in says_of_hazard:
            raise FieldkeyError(
                f"{table.path}: {label!r} has a 'hazard_grade' but no 'hazard', so it would be taken as harmless. "
                "Write its hazard under 'hazard', or 'no'."
            )
    warnings = [*over.warnings, *warnings, *_genera_in_two_families(table.path, classes)]
    return ClassTable(classes, list(dict.fromkeys(warnings)))


def _laid_over(below: ClassInfo, above: ClassInfo, says_of_hazard: bool, says_where: bool) -> ClassInfo:
    values = {name: getattr(above, name) or getattr(below, name) for name in _FIELDS}
    translations = below.translations
    if says_of_hazard:
        values["hazard"] = above.hazard
        translations = {column: text for column, text in translations.items() if not column.startswith("hazard")}
    return ClassInfo(
        above.label,
        **values,
        translations=translations | above.translations,
        sensitive=above.sensitive or below.sensitive,
        hazard_grade=(above.hazard_grade or below.hazard_grade) if values["hazard"] else 0,
        regions=above.regions if says_where else below.regions,
        months=above.months or below.months,
    )


def _check_na_is_no_region(table: Table) -> None:
    """Refuse a lone `NA`, which is otherwise an empty cell, where another row lists it among its regions."""
    rows = [row for row in table.rows if "NA" in read_regions(row.cells.get("regions", ""))]
    if (alone := [row for row in rows if row.cells["regions"] == "NA"]) and len(alone) < len(rows):
        raise FieldkeyError(
            f"{table.path}, line {alone[0].line}: 'NA' under {table.headings['regions']!r} may be a region or an empty "
            "cell. Write the region's name in full in every row, or empty the cell."
        )


def _months_of(table: Table, row: Row) -> tuple[int, ...]:
    months = read_months(cell := row.cells.get("months", ""))
    if months is None:
        raise FieldkeyError(
            f"{table.path}, line {row.line}: {cell!r} under {table.headings['months']!r} cannot be read as months. "
            "Write names, such as 'Nov-Feb' or 'Mar; May'. A spreadsheet turns numbers like '11-2' into a date."
        )
    return months


def _grade_of(table: Table, row: Row) -> float:
    grade = read_grade(cell := row.cells.get("hazard_grade", ""))
    if grade is None:
        raise FieldkeyError(
            f"{table.path}, line {row.line}: {cell!r} is not a hazard grade. Write low, medium or high, or a number "
            "from 0 up, where higher is graver."
        )
    return grade


def _hazard_of(row: Row) -> str:
    return read_hazard(normalise_label(row.cells.get("hazard", "")))


def _translation_columns(table: Table) -> list[str]:
    """List the columns that translate another. `hazard_es` is one only beside a `hazard`."""
    return [
        column
        for column in table.columns
        if (match := _TRANSLATION.fullmatch(column)) and (match[1] != "hazard" or "hazard" in table.columns)
    ]


def _check_columns(table: Table) -> list[str]:
    warnings = []
    read = {"label", *_COLUMNS, *_translation_columns(table)}
    has_hazard = "hazard" in table.columns
    for column in (column for column in table.columns if column not in read):
        heading = table.headings[column] or column
        if is_sensitive_heading(column) and "sensitive" not in table.columns:
            raise FieldkeyError(
                f"{table.path}: the column {heading!r} seems to mark sensitive species, but only 'sensitive' is read. "
                "Rename it to 'sensitive'. If the column is about something else, remove it."
            )
        if is_hazard_heading(column):
            fix = "Move its hazards into 'hazard' and remove it" if has_hazard else "Rename it to 'hazard'"
            if is_safety_heading(column):
                fix = "Replace it with a 'hazard' column that says the opposite"
            raise FieldkeyError(
                f"{table.path}: the column {heading!r} seems to hold hazards, but only 'hazard' is read. "
                f"{fix}. There, 'yes' or any text means hazardous, and 'no' means not. "
                "If the column is about something else, remove it."
            )
        near = nearest_spelling(column, [name for name in _COLUMNS if name not in table.columns])
        hint = f"Did you mean {near!r}?" if near else f"The columns are: label, {', '.join(_COLUMNS)}."
        warnings.append(f"{table.path}: the column {heading!r} is not read. {hint}")
    return warnings


def _check_hazard_cells(table: Table) -> list[str]:
    translated = [column for column in _translation_columns(table) if column.startswith("hazard")]
    for row, column in product(table.rows, translated):
        if not row.cells["hazard"] and read_hazard(row.cells[column]):
            raise FieldkeyError(
                f"{table.path}, line {row.line}: {table.headings[column]!r} says {row.cells[column]!r}, "
                "but 'hazard' is empty. Write the hazard there, or 'no'."
            )
    uncertain = [row for row in table.rows if is_uncertain(row.cells.get("hazard", ""))]
    if not uncertain:
        return []
    cells = list_some(uncertain, lambda row: f"{row.cells['hazard']!r} on line {row.line}")
    return [f"{table.path}: read as {UNCERTAIN_HAZARD!r}: {cells}. Write 'no' where there is no hazard."]


def _describe_mismatch(table: Table, labels: Sequence[str], known: Sequence[str], matches: dict[str, str]) -> str:
    matched = set(matches.values())
    stray_rows = [row for row in table.rows if row.cells["label"] not in matches]
    without_row = [label for label in labels if label not in matched]
    free_labels = [label for label in known if label not in matched]
    stray_names = [row.cells["label"] for row in stray_rows]

    def hint(name: str, others: Sequence[str]) -> str:
        near = nearest_spelling(name, others)
        return f" (nearest: {near!r})" if near else ""

    def show_row(row: Row) -> str:
        name = row.cells["label"]
        return f"{name!r} on line {row.line}{hint(name, free_labels) or hint(name, known)}"

    problems = []
    if stray_rows:
        problems.append(f"No photos have the label {list_some(stray_rows, show_row)}.")
    if without_row:
        shown = list_some(without_row, lambda label: f"{label!r}{hint(label, stray_names)}")
        problems.append(f"There is no row for {shown}.")
    if not problems:
        return ""
    return f"{table.path}: {' '.join(problems)} Correct the spelling, or add or remove the row."


def _describe_classes(table: Table, matches: dict[str, str]) -> dict[str, ClassInfo]:
    rows = [row for row in table.rows if row.cells["label"] in matches]
    translations = _translation_columns(table)
    spellings = {
        taxon: commonest_spellings(normalise_label(row.cells.get(taxon, "")) for row in rows) for taxon in _TAXA
    }
    first: dict[str, tuple[Row, dict[str, str]]] = {}
    for row in rows:
        values = {column: normalise_label(row.cells.get(column, "")) for column in (*_FIELDS, *translations)}
        values |= {taxon: spellings[taxon][values[taxon]] for taxon in _TAXA}
        values |= {"hazard": _hazard_of(row), "hazard_grade": str(float(_grade_of(table, row)))}
        regions = sorted(map(label_key, read_regions(row.cells.get("regions", ""))))
        values |= {"regions": "; ".join(regions), "months": months_cell(_months_of(table, row))}
        if not values["hazard"]:
            values |= {column: "" for column in translations if column.startswith("hazard")}
        label = matches[row.cells["label"]]
        earlier, earlier_values = first.setdefault(label, (row, values))
        if column := next((name for name in values if values[name] != earlier_values[name]), None):
            raise FieldkeyError(
                f"{table.path}: {label!r} has two rows that differ in {column!r}: {earlier.cells[column]!r} "
                f"on line {earlier.line} and {row.cells[column]!r} on line {row.line}. Keep one row."
            )
    sensitive = {matches[row.cells["label"]] for row in rows if read_sensitive(row.cells.get("sensitive", ""))}
    return {
        label: ClassInfo(
            label,
            **{name: values[name] for name in _FIELDS},
            translations={column: values[column] for column in translations if values[column]},
            sensitive=label in sensitive,
            hazard_grade=float(values["hazard_grade"]),
            regions=read_regions(row.cells.get("regions", "")),
            months=_months_of(table, row),
        )
        for label, (row, values) in first.items()
    }


def _genera_in_two_families(path: Path, classes: dict[str, ClassInfo]) -> list[str]:
    families = defaultdict(set)
    for info in classes.values():
        if info.genus and info.family:
            families[info.genus].add(info.family)
    return [
        f"{path}: the genus {genus!r} is in several families: {list_some(sorted(names))}. Choose one."
        for genus, names in families.items()
        if len(names) > 1
    ]


def lost_from(old: Sequence[ClassInfo], new: Sequence[ClassInfo]) -> list[str]:
    """Name the classes, hazards and sensitive marks that `old` has and `new` lacks."""
    by_label, lost = {label_key(info.label): info for info in new}, []
    for was in old:
        if (now := by_label.get(label_key(was.label))) is None:
            lost.append(f"the class {was.label}")
        else:
            marks = [mark for mark in ("hazard", "sensitive") if getattr(was, mark) and not getattr(now, mark)]
            lost += [f"the mark {mark!r} on {was.label}" for mark in marks]
    return lost
