"""Taking a site generator's own syntax out of a post, so that plain Markdown or HTML is left.

One pass from left to right steps over code, drops comments and template tags, and puts a numbered
marker in the place of each image. Every pattern is bounded or possessive, so time stays linear.
"""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from urllib.parse import unquote

from standfirst.data.corpora.image_tags import (
    BRACES,
    ESCAPED_STRING,
    HTML_VALUE,
    TEMPLATE,
    ImageTag,
    Syntax,
    is_picture,
    markdown_image,
    named_images,
    without_templates,
)
from standfirst.data.corpora.prose import NO_PROSE

MARKER = re.compile("\ufdd0([0-9]+)\ufdd1")  # Unicode keeps these two for a program's own use.
QUARTO = {".qmd", ".rmd"}
_OPENER = re.compile(
    r"(?P<fence>^[ \t>]*+(?:[-*+] +|\d{1,3}\. +)?(?P<ticks>`{3,}+(?=[^`\n]*+$)|~{3,}+))"
    r"|(?P<unwanted>^[ \t]*+:::++[^\n]*+|[\ufdd0\ufdd1])|(?P<module>^(?:import|export) )"
    r"|(?P<escape>\\[^\n])|(?P<code>`++)|(?P<image>!\[)|(?P<element><)|(?P<brace>\{)",
    re.MULTILINE,
)
_ATTRIBUTES = rf"\{{(?=[:.#]|\s*+[\w-]++=|\s[.#]|\}})(?:{ESCAPED_STRING}|[^{{}}\"]++){{0,50}}+\}}"
_IMAGE = re.compile(
    r"!\[(?P<text>(?:[^\[\]\\]++|\\.|\[[^\[\]]*+\]){0,2000}+)\]"
    rf"(?:\(\s*+(?P<link><[^<>\n]*+>|(?:{TEMPLATE}|[^\s()\\{{]++|\{{|\\.|\([^()\n]*+\)"
    r"""| ++(?!["')]))"""
    r"""{0,200}+)(?:\s++(?P<title>"[^\n]{0,2000}?"|'[^\n]{0,2000}?'))?\s*+\)"""
    rf"|\[(?P<label>[^\[\]]*+)\])?(?P<attributes>{_ATTRIBUTES})?",
    re.DOTALL,
)
_WIKI_IMAGE = re.compile(r"!\[\[([^\[\]|\n]++)(?:\|[^\[\]\n]*+)?\]\]")
_DEFINITION = re.compile(
    rf"""^ {{0,3}}\[([^\[\]\n]++)\]:[ \t]*+<?((?:{TEMPLATE}|[^\s>])++)>?"""
    r"""(?:[ \t]++["'(](.*)["')])?""",
    re.MULTILINE,
)
_ELEMENT = re.compile(
    r"<(?P<closing>/?)(?P<name>[A-Za-z][\w.-]*+)(?P<arguments>(?=[\s/>])(?:\s*+"
    rf"""(?:[^\s=<>"'/{{}}]++(?:\s*+=\s*+{HTML_VALUE})?|{BRACES})){{0,60}}+)\s*+(?P<empty>/?)>"""
)
_STRINGS = rf"""{ESCAPED_STRING}|'[^'\n]*+'|`[^`]*+`"""
_TAGS: dict[Syntax, re.Pattern[str]] = {
    "hugo": re.compile(
        r"\{\{[<%]\s*+(?P<closing>/?)\s*+(?P<name>[\w./-]++)"
        rf"(?P<arguments>(?>{ESCAPED_STRING}|`[^`]*+`|[^{{}}]){{0,2000}}?)\s*+(?P<empty>/?)[>%]\}}\}}"
    ),
    "liquid": re.compile(
        r"\{%-?\s*+(?P<name>[\w#]++)"
        rf"(?P<arguments>(?>{_STRINGS}|(?!\{{%)[\s\S]){{0,2000}}?)-?%\}}"
    ),
    "zola": re.compile(
        r"""\{\{-?\s*+(?P<name>\w++)\((?P<arguments>(?>"[^"]*+"|'[^']*+'|`[^`]*+`|[^{}]){0,2000}?)"""
        r"\)\s*+-?\}\}"
    ),
}
_OTHER_BRACES = re.compile(rf"{TEMPLATE}|\{{:[^{{}}\n]*+\}}|\{{ ?[.#][a-zA-Z][^{{}}\n]*+\}}")
_COMMENTS = {"<!--": "-->", "{/*": "*/}", "{# ": "#}", "{{/*": "*/}}", "{::comment}": "{:/"}
_CODE_TAGS = frozenset(
    "highlight comment code codeblock mermaid katex math chart plantuml goat sourcecode".split()
)
_CODE_COMPONENTS = {"codeblock", "mermaid", "syntaxhighlighter", "sandpack"}
_IMPORT = re.compile(
    r"""import\s++(?:(\w++)|[\w\s{},*]{1,500}?)\s*from\s++["']([^"'\n]++)["'];?[ \t]*+\r?$""",
    re.MULTILINE,
)
_STATEMENT = re.compile(r"""import +["'{*]|export +(?:const|let|var|default|function|async|\{)""")
_CAPTURED_PATH = re.compile(r"((?:\{\{[^{}]*+\}\}|[\w/.-]++){1,20}+)\{%-? *endcapture *-?%\}")
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n|\Z")
_KNITR_IMAGE = re.compile(r"""include_graphics\(\s*+(?:path\s*=\s*)?["']([^"'\n]++)["']""")
_LONGEST_CODE_SPAN = 2000
_Replacement = tuple[str, int] | None  # the new text, and where the old ends; None keeps the opener


class Template:
    """`markup` is the source without templates, and `tags` are the images that it marks."""

    def __init__(self, source: str, kind: str, variables: Mapping[str, str] | None = None) -> None:
        self.tags: list[ImageTag] = []
        self._source, self._kind = source, kind
        self._variables = dict(variables or {})
        self._absent: set[str] = set()  # closers that were looked for to the end, in vain
        self._raw_block_end = -1
        self._definitions = {
            _label(found[1]): found for found in reversed(list(_DEFINITION.finditer(source)))
        }
        handlers: dict[str | None, Callable[[re.Match[str]], _Replacement]] = {
            "fence": self._fence,
            "unwanted": lambda opener: ("", opener.end()),
            "module": self._module,
            "escape": lambda opener: None,
            "code": self._code,
            "image": self._image,
            "element": self._element,
            "brace": self._brace,
        }
        pieces, position = [], 0
        while found := _OPENER.search(source, position):
            replacement, end = handlers[found.lastgroup](found) or (found[0], found.end())
            pieces += [source[position : found.start()], replacement]
            position = end
        self.markup = "".join([*pieces, source[position:]])

    def _fence(self, opener: re.Match[str]) -> _Replacement:
        if opener.start() == self._raw_block_end:
            return "", opener.end()
        ticks = opener["ticks"]
        closer = self._next(rf"(?m)^[ \t>]*+{ticks}{ticks[0]}*+[ \t\r]*+$", opener.end())
        if self._kind == ".html" or not closer:
            return None
        block = self._source[opener.start() : closer.end()]
        info, _, content = self._source[opener.end() : closer.start()].partition("\n")
        if info.strip() in ("{=html}", "mdx-code-block"):  # It is no code, and is shown as it is.
            self._raw_block_end = closer.start()
            return "", opener.end() + len(info)
        drawn = _KNITR_IMAGE.findall(content) if self._kind in QUARTO else []
        markers = self._mark([ImageTag([link]) for link in drawn])
        return block + (f"\n\n{markers}" if markers else ""), closer.end()

    def _module(self, opener: re.Match[str]) -> _Replacement:
        if found := _IMPORT.match(self._source, opener.start()):
            if found[1]:
                self._variables[found[1]] = found[2]
            if self._kind == ".mdx" or found[2].startswith(("@", ".", "/", "~")):
                return "", found.end()
        if self._kind != ".mdx" or not _STATEMENT.match(self._source, opener.start()):
            return None
        depth, start = 0, opener.start()
        for blank in _BLANK_LINE.finditer(self._source, start):
            block = self._source[start : blank.start()]
            depth += sum(map(block.count, "{([")) - sum(map(block.count, "})]"))
            start = blank.start()
            if depth <= 0:
                break
        self._variables |= dict(_IMPORT.findall(self._source, opener.start(), start))
        return "", start

    def _code(self, opener: re.Match[str]) -> _Replacement:
        nearby = self._source[opener.end() : opener.end() + _LONGEST_CODE_SPAN]
        closer = re.search(rf"(?<!`){opener[0][:20]}(?!`)|(\n[ \t\r]*\n)", nearby)
        if self._kind == ".html" or not closer or closer[1]:
            return None
        end = opener.end() + closer.end()
        return re.sub(r"\{%-? *(?:end)?raw *-?%\}", "", self._source[opener.start() : end]), end

    def _image(self, opener: re.Match[str]) -> _Replacement:
        if wiki := _WIKI_IMAGE.match(self._source, opener.start()):
            return self._mark([ImageTag([wiki[1]])] if is_picture(wiki[1]) else []), wiki.end()
        if not (found := _IMAGE.match(self._source, opener.start())):
            return None
        if found["link"] is not None:
            link, title = found["link"].strip().strip("<>"), (found["title"] or "")[1:-1]
        elif definition := self._definitions.get(_label(found["label"] or found["text"])):
            link, title = definition[2], definition[3] or ""
        else:
            return None
        link = re.sub(r"\\([()_ ])| =\d*x\d*$", r"\1", html.unescape(link) if ";" in link else link)
        link = without_templates(link, self._variables)
        if not re.search("%(?:2[35]|3[fF])", link):  # Those would be read as #, % and ? later.
            link = unquote(link)
        tag = markdown_image(found, link, title, self._kind in QUARTO)
        if found["link"] is None and not found["label"]:  # Its text is its label, and must stay.
            tag = replace(tag, slot=None)
        return self._mark([tag] if tag.links[0] else []), found.end()

    def _element(self, opener: re.Match[str]) -> _Replacement:
        if comment := self._comment(opener):
            return comment
        if not (found := _ELEMENT.match(self._source, opener.start())):
            return None
        name = found["name"]
        is_component = (name[0].isupper() and not name.isupper()) or "-" in name
        if (
            name == "code"
            and not found["closing"]
            and (closer := self._next("</code>", found.end()))
        ):
            return self._source[found.start() : closer.end()], closer.end()
        if name.lower() in (_CODE_COMPONENTS if is_component else NO_PROSE):
            is_open = not (found["closing"] or found["empty"])
            closer = self._next(rf"(?i)</{name}\s*>", found.end()) if is_open else None
            return "", (closer or found).end()
        if is_component or name.lower() == "img":
            syntax: Syntax = "jsx" if self._kind == ".mdx" else "html"
            return self._mark(named_images(found, syntax, self._variables)), found.end()
        return f"<{found['closing']}{name}>" if "{" in found[0] else found[0], found.end()

    def _brace(self, opener: re.Match[str]) -> _Replacement:
        if comment := self._comment(opener):
            return comment
        for syntax, pattern in _TAGS.items():
            if found := pattern.match(self._source, opener.start()):
                return self._shortcode(found, syntax)
        found = _OTHER_BRACES.match(self._source, opener.start())
        return ("", found.end()) if found else None

    def _shortcode(self, found: re.Match[str], syntax: Syntax) -> tuple[str, int]:
        name = found["name"]
        is_open = not any(map(found.groupdict().get, ("closing", "empty")))
        if name.lower() in _CODE_TAGS and is_open:
            hugo = rf"\{{\{{[<%]\s*/\s*{name}\s*[>%]\}}\}}"
            liquid = rf"\{{%-?\s*end(?:{name})?\s*-?%\}}"
            closer = self._next(hugo if syntax == "hugo" else liquid, found.end())
            return "", (closer or found).end()
        if name == "capture" and (path := _CAPTURED_PATH.match(self._source, found.end())):
            self._variables[found["arguments"].strip()] = without_templates(
                path[1], self._variables
            )
            return "", path.end()
        if name in ("assign", "set"):
            if assigned := re.fullmatch(r"""\s*(\w+)\s*=\s*["'](.*)["']\s*""", found["arguments"]):
                self._variables[assigned[1]] = assigned[2]
            return "", found.end()
        tags = named_images(found, syntax, self._variables)
        return self._mark([replace(tag, is_shortcode=True) for tag in tags]), found.end()

    def _comment(self, opener: re.Match[str]) -> _Replacement:
        for start, end in _COMMENTS.items():
            if self._source.startswith(start, opener.start()):
                closer = self._next(
                    re.escape(end) + (r"\w*\}" if end == "{:/" else ""), opener.end()
                )
                return "", closer.end() if closer else opener.start() + len(start)
        return None

    def _next(self, pattern: str, position: int) -> re.Match[str] | None:
        found = (
            None if pattern in self._absent else re.compile(pattern).search(self._source, position)
        )
        if not found:
            self._absent.add(pattern)
        return found

    def _mark(self, tags: list[ImageTag]) -> str:
        first = len(self.tags)
        self.tags += tags
        return "".join(f"\ufdd0{number}\ufdd1" for number in range(first, len(self.tags)))


def _label(text: str) -> str:
    return " ".join(text.casefold().split())
