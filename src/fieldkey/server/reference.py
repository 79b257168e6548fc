"""The OpenAPI description as one page that loads nothing else."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

POLICY = "default-src 'none'; style-src 'unsafe-inline'"

Schema = dict[str, Any]

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>fieldkey API</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<style>
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 60rem; margin: auto; padding: 1rem }
table { border-collapse: collapse; width: 100%; margin: 1rem 0 }
th, td { border-bottom: 1px solid #8886; padding: .3rem .6rem .3rem 0; text-align: left; vertical-align: top }
h3 { margin-top: 2.5rem; font-family: ui-monospace, monospace }
</style>
<h1>fieldkey API</h1>
<p>For programs, the same is in <a href="openapi.json">openapi.json</a>. Where the server has a token, everything under
<code>/v1</code> needs the header <code>Authorization: Bearer TOKEN</code>.</p>"""


def page(description: Schema) -> str:
    """Return the HTML of an OpenAPI description."""
    parts = [_HEAD, "<h2>Requests</h2>"]
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            parts += _operation(f"{method.upper()} {path}", operation)
    parts.append("<h2>Objects</h2>")
    for name, schema in description["components"]["schemas"].items():
        parts.append(f'<h3 id="{escape(name)}">{escape(name)}</h3><p>{_text(schema)}</p>')
        fields = schema.get("properties", {}).items()
        parts.append(_table(["Field", "Type", "Meaning"], ([escape(n), _type(f), _text(f)] for n, f in fields)))
    return "\n".join(parts)


def _operation(title: str, operation: Schema) -> Iterator[str]:
    yield f"<h3>{escape(title)}</h3><p>{_text(operation)}</p>"
    inputs = list(operation.get("parameters", []))
    for form in _bodies(operation.get("requestBody", {})):
        if "$ref" in form:
            inputs.append({"name": "JSON", "in": "body", "schema": form, "required": True})
        for name, field in form.get("properties", {}).items():
            inputs.append(field | {"name": name, "in": "form", "schema": field, "required": name in form["required"]})
    if inputs:
        rows = (
            [escape(i["name"]), i["in"] + (", required" if i["required"] else ""), _type(i["schema"]), _text(i)]
            for i in inputs
        )
        yield _table(["Input", "In", "Type", "Meaning"], rows)
    replies = sorted(operation["responses"].items())
    rows = ([status, ", ".join(map(_type, _bodies(reply))), _text(reply)] for status, reply in replies)
    yield _table(["Status", "Body", "Meaning"], rows)


def _bodies(message: Schema) -> list[Schema]:
    return [content["schema"] for content in message.get("content", {}).values() if "schema" in content]


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"<code>{escape(str(value))}</code>" for value in schema["enum"])
    if "items" in schema:
        return f"[{_type(schema['items'])}]"
    return escape(schema.get("format") or schema.get("type", "any"))


def _text(described: Schema) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(described.get("description", "")))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["<tr>" + "".join(f"<th>{heading}</th>" for heading in headings) + "</tr>"]
    lines += ["<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows]
    return f"<table>{''.join(lines)}</table>"
