"""Writing any text so that it stays text: in YAML, TOML, Markdown, HTML and template tags."""

import json
import re

from standfirst.data.corpora.image_tags import Syntax
from standfirst.data.errors import BadInput

_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff]")
_PLAIN_YAML = re.compile(r"(?:[^\W\d_]|\.{0,2}/)(?:[^:#]|:(?=\S)|(?<=\S)#)*+")
# A backslash serves where every Markdown reads it. Elsewhere a character reference does, which
# also hides braces from the template languages that run before Markdown.
_BACKSLASHED = r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])"
_REFERENCED = r"[<{}|\n]|&(?=#?\w+;)|(?<!\S)@|^[-+#>=:!]"
_PAIRED = "~^"  # Two of them enclose struck text or a superscript.
_NAMED_REFERENCES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&quot;"}


def double_quoted(text: str) -> str:
    """Return a string that YAML, TOML and JSON all read as this text."""
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def yaml_string(text: str, quote: str) -> str:
    """Write with the site's quote mark, or with none, where that can hold the text."""
    import yaml

    if text.isprintable() and quote == "'":
        return "'" + text.replace("'", "''") + "'"
    is_plain = text.isprintable() and len(text) > 1 and _PLAIN_YAML.fullmatch(text)
    if is_plain and not quote and yaml.safe_load(text) == text:  # "No" would be false.
        return text
    return double_quoted(text)


def toml_string(text: str, quote: str) -> str:
    is_literal = quote == "'" and text.isprintable() and "'" not in text
    return f"'{text}'" if is_literal else double_quoted(text)


def markdown_text(text: str) -> str:
    paired = "".join(f"|{re.escape(mark)}" for mark in _PAIRED if text.count(mark) > 1)
    dollars = r"|\$" if text.count("$") > 1 else ""  # Two of them enclose a formula.

    def escaped(found: re.Match[str]) -> str:
        return "\\" + found[1] if found[1] else _reference(found)

    text = re.sub(f"({_BACKSLASHED}{dollars})|{_REFERENCED}{paired}", escaped, text)
    return re.sub(r"^(\d+)(?=[.)](?:\s|$))", r"\1\\", text)  # It would start a list.


def alt_text(text: str, syntax: Syntax, quote: str) -> str:
    """Return alt text as an image's tag holds it. `quote` is the mark that the tag has there."""
    if syntax == "markdown":
        return markdown_text(text)
    if syntax == "hugo":
        return _hugo_string(text)
    if syntax == "zola":
        return _zola_string(text)
    # A Liquid include pastes its arguments into HTML as they are, so they are written as HTML.
    quote = "'" if quote == "'" and "'" not in text else '"'
    return quote + re.sub(r'[&<>"{}|`\\\n]', _reference, text) + quote


def _hugo_string(text: str) -> str:
    """Hugo's quoted strings have no line breaks, and lose their backslashes to one `\\"`."""
    if not re.search(r'["\\\n]', text):
        return f'"{text}"'
    if "`" not in text and ("\\" in text or "\n" in text):
        return f"`{text}`"
    if "\\" in text and re.search(r'"|\\`|\\$', text):
        raise BadInput("a Hugo shortcode cannot hold both a backslash and a backtick there")
    return '"' + text.replace('"', '\\"').replace("\n", " ") + '"'


def _zola_string(text: str) -> str:
    for quote in "\"'`":
        if quote not in text:
            return quote + text.replace("\n", " ") + quote
    raise BadInput("a Zola shortcode cannot hold all three kinds of quote mark")


def _reference(found: re.Match[str]) -> str:
    return _NAMED_REFERENCES.get(found[0], f"&#{ord(found[0])};")
