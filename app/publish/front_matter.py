"""Setting one empty key of a post's front matter, and leaving every other byte as it is."""

import re
from collections.abc import Iterator
from typing import Any

from standfirst.data.corpora.front_matter import FrontMatter, Key, read_front_matter
from standfirst.data.errors import BadInput
from standfirst.data.files import with_line_feeds
from standfirst.publish.quoting import double_quoted, toml_string, yaml_string

_Edit = tuple[int, int, str]  # the span to replace, and its new text
_TOML_EMPTY = r"""(?:\"{6}|'{6}|""|''|\[\s*+(?:""|'')?\s*+\])"""
_TOML_TABLE = re.compile(r"^[ \t]*\[", re.MULTILINE)


def with_value(source: str, key: Key, value: str, quote: str) -> str:
    """Return the post with a value at a key that it lacks, or has empty.

    `quote` is the quote mark that the site likes there. The result is read back to check it.
    """
    line_end = next(iter(re.findall(r"\r\n|\n|\r", source[:10_000])), "\n")
    front = _front(source)
    if not front.syntax:
        source = f"---{line_end}---{line_end}{source}"
        front = _front(source)
    text = with_line_feeds(source[front.start : front.end])
    if front.syntax == "toml":
        edits = _toml_edits(text, key, toml_string(value, quote))
    else:
        edits = _yaml_edits(text, key, value, '"' if front.syntax == "json" else quote)
    kept = {
        place: old
        for place, old in front.values.items()
        if old.strip() or place != key[: len(place)]
    }
    for start, end, new in edits:
        before, after = source[: front.start + start], source[front.start + end :]
        changed = before + new.replace("\n", line_end) + after
        try:
            if _front(changed).values == kept | {key: value}:
                return changed
        except BadInput:
            continue
    raise BadInput(f"its front matter has no room for {'.'.join(key)}")


def is_free(front: FrontMatter, key: Key) -> bool:
    """Tell whether nothing stands at the key, under it or on the way to it."""
    filled = (place for place, value in front.values.items() if value.strip())
    return not any(place[: len(key)] == key[: len(place)] for place in filled)


def _front(source: str) -> FrontMatter:
    return read_front_matter(with_line_feeds(source))


def _yaml_edits(text: str, key: Key, value: str, quote: str) -> Iterator[_Edit]:
    import yaml

    node, in_flow = yaml.compose(text, yaml.SafeLoader), False
    if node is None:
        yield len(text), len(text), _block(key, value, quote, 0) + "\n"
        return
    for depth, name in enumerate(key):
        if isinstance(node, yaml.MappingNode) and node.value:
            in_flow = bool(node.flow_style)
            children = {child.value: inner for child, inner in node.value}
            if name not in children:
                yield from _new_key(text, node, key[depth:], value, quote, is_top=not depth)
                return
            node = children[name]
        elif isinstance(node, yaml.SequenceNode) and node.value and name == "0":
            in_flow, node = bool(node.flow_style), node.value[0]
        else:
            yield _replacement(text, node, _flow(key[depth:], value))
            return
    written = text[node.start_mark.index : node.end_mark.index]
    style = written[0] if written.startswith(("'", '"')) else quote
    yield _replacement(text, node, double_quoted(value) if in_flow else yaml_string(value, style))


def _replacement(text: str, node: Any, new: str) -> _Edit:
    start = node.start_mark.index
    end = start + len(text[start : node.end_mark.index].rstrip())
    if start < end:
        return start, end, new
    if re.match(r" \r?\n", text[start : start + 3]):  # A space follows the colon already.
        return start + 1, start + 1, new
    return start, start, " " + new


def _new_key(
    text: str, mapping: Any, key: Key, value: str, quote: str, is_top: bool
) -> Iterator[_Edit]:
    first, last = mapping.value[0][0].start_mark, mapping.value[-1][1].end_mark
    indent = " " * first.column
    if mapping.flow_style:
        gap = f"\n{indent}" if first.line > mapping.start_mark.line else " "
        yield first.index, first.index, f"{double_quoted(key[0])}: {_flow(key[1:], value)},{gap}"
        return
    entry = _block(key, value, quote, first.column)
    end = len(text) if is_top else text.find("\n", last.index - 1) + 1
    yield end, end, f"{indent}{entry}\n"
    yield first.index, first.index, f"{entry}\n{indent}"


def _block(key: Key, value: str, quote: str, column: int) -> str:
    """Return a key and its value in YAML's indented form, to be put at this column."""
    head = "-" if key[0].isdecimal() else f"{key[0]}:"
    if len(key) == 1:
        return f"{head} {yaml_string(value, quote)}"
    gap = " " if head == "-" else "\n" + " " * (column + 2)
    return head + gap + _block(key[1:], value, quote, column + 2)


def _flow(key: Key, value: str) -> str:
    if not key:
        return double_quoted(value)
    inner = _flow(key[1:], value)
    return f"[{inner}]" if key[0].isdecimal() else f"{{{double_quoted(key[0])}: {inner}}}"


def _toml_edits(text: str, key: Key, string: str) -> Iterator[_Edit]:
    """Yield each edit that may be the right one: TOML has several ways to nest a key."""
    if key[-1].isdecimal():
        key, string = key[:-1], f"[{string}]"
    for empty in re.finditer(rf"""{re.escape(key[-1])}["']?[ \t]*=[ \t]*({_TOML_EMPTY})""", text):
        yield *empty.span(1), string
    tables = [table.start() for table in _TOML_TABLE.finditer(text)]
    ends = [_after_last_line(text[:end]) for end in [*tables, len(text)]]
    for end in ends:
        yield end, end, f"{key[-1]} = {string}\n"
    if len(key) > 1:
        yield len(text), len(text), f"[{'.'.join(key[:-1])}]\n{key[-1]} = {string}\n"
        yield ends[0], ends[0], f"{'.'.join(key)} = {string}\n"
    for inline in re.finditer(r"=[ \t]*\{", text):
        yield inline.end(), inline.end(), f" {key[-1]} = {string},"


def _after_last_line(text: str) -> int:
    """Return where the last line that is not blank ends."""
    filled = len(text.rstrip())
    return text.find("\n", filled) + 1 if filled else 0
