"""Static sites: where one starts, and which of its folders hold no posts."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

_GENERATORS = {
    "hugo": r"(hugo|zola)\.(toml|ya?ml|json)",
    "jekyll": r"_config\.(ya?ml|toml)",  # and Hexo
    "quarto": r"_quarto\.ya?ml",
    "next": r"next\.config\.\w+",
    "other": r"(astro|nuxt|svelte|docusaurus|eleventy|gridsome)\.config\.\w+|\.eleventy\.c?js"
    r"|gatsby-config\.\w+|mkdocs\.ya?ml|pelicanconf\.py|metalsmith\.\w+",
}
_CONFIG = {name: re.compile(pattern) for name, pattern in _GENERATORS.items()}
_BESIDE_CONTENT = {"config.toml", "config.yaml", "config.yml", "config.json", "config"}
_BESIDE_CONTENT |= {"layouts", "archetypes", "themes", "static"}
_BESIDE_POSTS = {"package.json", "public", "layouts"}
# No site keeps posts in a folder of such a name, however deep it lies.
_NEVER_POSTS = frozenset(
    "_layouts _includes _site _sass _data _plugins _freeze _extensions _book _templates _partials "
    "site_libs bower_components".split()
)
# These are a site's own only at its top, or in src/: deeper down they may be sections.
_MACHINERY = frozenset(
    "layouts includes partials templates components themes theme archetypes scaffolds public "
    "static assets dist build out output vendor sass styles coverage renv venv".split()
)
_CONTENT_FOLDERS = {"content", "_posts", "posts", "source", "src", "blog", "pages"}
_LEVELS_BELOW_ROOT = 6


@dataclass(frozen=True)
class Site:
    root: Path
    content: Path | None  # the one folder of posts, where the generator has such a rule
    machinery: frozenset[str] = _MACHINERY

    def holds_no_posts(self, folder: Path) -> bool:
        if folder.name in _NEVER_POSTS:
            return True
        if self.content and folder.parent == self.root:
            return not folder.name.startswith(self.content.name)
        return folder.name in self.machinery and folder.parent in (self.root, self.root / "src")


def site_at(folder: Path, names: Collection[str]) -> Site | None:
    """Return the site whose root this folder is, given the names in it."""
    generators = _generators(names)
    has_content = "content" in names
    if "next" in generators:  # It builds elsewhere, and some blogs keep their posts in public/.
        return Site(folder, None, _MACHINERY - {"public"})
    if generators - {"hugo"}:
        return Site(folder, None)
    if generators or (has_content and _BESIDE_CONTENT.intersection(names)):
        is_hugo = generators or any(name.startswith("config") for name in names)
        return Site(folder, folder / "content" if has_content and is_hugo else None)
    if {"_layouts", "_includes", "_posts", "_site"}.intersection(names):
        return Site(folder, None)
    if _BESIDE_POSTS.intersection(names) and _CONTENT_FOLDERS.intersection(names):
        return Site(folder, None)
    return None


def site_around(folder: Path) -> Site | None:
    """Return the site that a folder lies in, such as the one around `content/posts`.

    The nearest generator's file decides. Without one, the names of the folders do.
    """
    likely = None
    for candidate in [folder, *folder.parents][: _LEVELS_BELOW_ROOT + 1]:
        try:
            names = os.listdir(candidate)
        except OSError:
            break
        if (site := site_at(candidate, names)) and _is_content_of(site, folder, names):
            if _generators(names):
                return site
            likely = likely or site
        if ".git" in names:
            break
    return likely


def _is_content_of(site: Site, folder: Path, names: Collection[str]) -> bool:
    """Tell a site's content from a corpus that merely lies below something like a site."""
    steps = folder.relative_to(site.root).parts
    way_down = (site.root.joinpath(*steps[:depth]) for depth in range(1, len(steps) + 1))
    if any(map(site.holds_no_posts, way_down)):
        return False
    return not steps or steps[0] in _CONTENT_FOLDERS or bool(_generators(names))


def _generators(names: Collection[str]) -> set[str]:
    return {name for name, config in _CONFIG.items() if any(map(config.fullmatch, names))}
