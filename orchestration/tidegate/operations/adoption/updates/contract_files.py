"""The contracts' files while they are edited. Nothing is written until all edits are made and checked."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml.error import YAMLError

from tidegate import sql
from tidegate.engines.local import syntax
from tidegate.errors import InvalidProject, TidegateError
from tidegate.operations.adoption.drafts import DraftColumn, column_entries
from tidegate.operations.adoption.updates.column_changes import ColumnChanges
from tidegate.operations.adoption.updates.yaml_text import YamlText, child, items, named, scalars
from tidegate.project import documents
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.documents import Problems
from tidegate.project.odcs.links import read_tables

# The keys whose values are columns of the same table, and those whose values are written TABLE.COLUMN.
_OWN_COLUMNS = ("properties", "sums", "amounts", "ignore", "from")
_ANY_COLUMN = ("to", "from", "element", "slaDefaultElement")
# Comments, texts and placeholders are matched so that they are passed over. A word before a bracket is a function.
_SQL_WORD = re.compile(r"""--.*|/\*[\s\S]*?\*/|'[^']*'|\{\w+\}|"((?:[^"]|"")+)"|\b(\w+)\b(?!\s*[(.])""")


class ContractFiles:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.original = dict(files)
        self.notes: list[str] = []
        self._texts = {name: YamlText(documents.decode(content, name)) for name, content in files.items()}

    def edited(self) -> dict[str, str]:
        texts = {name: each.text for name, each in self._texts.items()}
        return {name: text for name, text in texts.items() if text != documents.decode(self.original[name], name)}

    def tables(self) -> dict[str, Table]:
        problems = Problems()
        found = read_tables(self.original | {name: text.encode() for name, text in self.edited().items()}, problems)
        try:
            problems.raise_errors()
        except InvalidProject as invalid:
            raise TidegateError(
                f"The updated contracts would not be valid, so nothing was changed.\n{invalid}"
            ) from None
        return found

    def apply(self, planned: Mapping[str, ColumnChanges]) -> dict[str, Table]:
        """Return the tables as they then are."""
        before = self.tables()
        for name, changes in planned.items():
            try:
                self._edit(before[name], changes)
            except (YAMLError, LookupError, AttributeError, ValueError):
                raise _not_editable(before[name]) from None
        self._rename_references(before, {name: changes.renamed for name, changes in planned.items()})
        after = self.tables()
        for name, table in before.items():
            changes = planned.get(name, ColumnChanges())
            types = {
                changes.renamed.get(c.name, c.name): c.type for c in table.columns if c.name not in changes.removed
            }
            types |= {each.name: each.type for each in (*changes.retyped, *(new.column for new, _ in changes.added))}
            if name not in after or types != {each.name: each.type for each in after[name].columns}:
                raise _not_editable(table)
        return after

    def set_version(self, file: str, version: str) -> None:
        text = self._texts[file]
        text.replace_plainly(child(text.root, "version"), version)

    def _columns(self, table: Table) -> Any:
        return child(named(child(self._texts[table.file].root, "schema"), table.name), "properties")

    def _edit(self, table: Table, changes: ColumnChanges) -> None:
        text = self._texts[table.file]
        for old, new in changes.renamed.items():
            text.replace({child(named(self._columns(table), old), "name"): new})
        for name, header in changes.aliased.items():
            known = next(
                (each.aliases for each in table.columns if name in (each.name, changes.renamed.get(each.name))), ()
            )
            self._set_custom(table, name, "aliases", [each for each in (*known, header) if each != name])
        for column in changes.retyped:
            self._retype(table, column)
        for new_column, earlier in changes.added:
            self._add(table, new_column, earlier)
        for name in changes.removed:
            text.remove(self._columns(table), named(self._columns(table), name))

    def _add(self, table: Table, column: DraftColumn, earlier: Sequence[str]) -> None:
        names = [child(each, "name").value for each in items(self._columns(table))]
        place = next((names.index(name) + 1 for name in reversed(earlier) if name in names), 0)
        self._texts[table.file].insert(self._columns(table), place, column_entries(column))

    def _retype(self, table: Table, column: Column) -> None:
        entries = column_entries(DraftColumn(column))
        for key in ("logicalType", "physicalType"):
            self._texts[table.file].set(named(self._columns(table), column.name), key, entries.get(key))
        self._set_custom(table, column.name, "duckdbType", column.native)

    def _set_custom(self, table: Table, column: str, name: str, value: object) -> None:
        text, node = self._texts[table.file], named(self._columns(table), column)
        listed, entry = child(node, "customProperties"), {"property": name, "value": value}
        own = named(listed, name, "property")
        if value is not None and own:
            text.set(own, "value", value)
        elif value is not None and items(listed):
            text.insert(listed, len(items(listed)), entry)
        elif own and len(items(listed)) > 1:
            text.remove(listed, own)
        elif own or value is not None:
            text.set(node, "customProperties", None if own else [entry])

    def _rename_references(self, tables: Mapping[str, Table], renamed: Mapping[str, Mapping[str, str]]) -> None:
        addresses = {
            form.format(table, old): form.format(table, new)
            for table, names in renamed.items()
            for old, new in names.items()
            for form in ("{}.{}", "schema/{}/properties/{}")
        }
        for text in self._texts.values():
            found = {}
            for path, node in scalars(text.root):
                file, address = re.fullmatch(r"(.*#/?|/|)(.*)", node.value, re.DOTALL).groups()  # type: ignore[union-attr]
                if path[-1:] and path[-1] in _ANY_COLUMN and address in addresses:
                    found[node] = file + addresses[address]
            text.replace(found)
        for table in tables.values():
            text, own = self._texts[table.file], renamed.get(table.name, {})
            listed = scalars(named(child(text.root, "schema"), table.name))
            text.replace(
                {node: own[node.value] for path, node in listed if path[-1] in _OWN_COLUMNS and node.value in own}
            )
            self._rename_in_queries(table, tables, renamed)

    def _rename_in_queries(
        self, table: Table, tables: Mapping[str, Table], renamed: Mapping[str, Mapping[str, str]]
    ) -> None:
        text = self._texts[table.file]
        others = {name for rule in table.rules if isinstance(rule.test, rules.Query) for name in rule.test.tables}

        def queries() -> list[Any]:
            listed = scalars(named(child(text.root, "schema"), table.name))
            return [node for path, node in listed if path[-2:] == ("quality", "query") or path[-1] == "loadedAtQuery"]

        for place, query in enumerate([node.value for node in queries()]):
            words = {(found[1] or found[2] or "").lower() for found in _SQL_WORD.finditer(query)}
            read = [table, *(tables[name] for name in others if re.search(rf"(?i)\b{re.escape(name)}\b", query))]
            meanings: dict[str, set[str | None]] = {}
            for each in read:
                for name in (name for name in each.column_names if name.lower() in words):
                    meanings.setdefault(name.lower(), set()).add(renamed.get(each.name, {}).get(name))
            self.notes += [
                f"A query of {table.name} names {name}, which was renamed in only one of the tables that it reads. "
                "It was left as it is: check it."
                for name, new in meanings.items()
                if len(new) > 1
            ]
            certain = {name: new for name, (new, *rest) in meanings.items() if new and not rest}
            if certain:
                text.rewrite(queries()[place], renamed_in_sql(query, certain))


def renamed_in_sql(query: str, names: Mapping[str, str]) -> str:
    """`names` are by the old ones, in lower case."""
    listed = syntax.ask("select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'")
    keywords = {word for (word,) in listed}

    def renamed(found: re.Match[str]) -> str:
        if (new := names.get((found[1] or found[2] or "").lower())) is None:
            return found[0]
        is_plain = re.fullmatch(r"[a-z_]\w*", new) and new.lower() not in keywords
        return new if is_plain else sql.name(new)

    return _SQL_WORD.sub(renamed, query)


def _not_editable(table: Table) -> TidegateError:
    return TidegateError(
        f"The columns of {table.name} cannot be edited in {table.file}, so nothing was changed. "
        "If they use YAML anchors or merges, write them out. Otherwise make this edit by hand."
    )
