"""Prints the public API of `rehearsal`, a line for each promise, from its rendered documentation.

The pages are the one place where stable Rust shows what the root's re-exports really expose.
"""

import html
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

AUTO_TRAITS = ("Send", "Sync", "Unpin")
# These follow from `derive`, and no program can name them.
UNSTABLE_TRAITS = ("StructuralPartialEq",)


def text(markup: str) -> str:
    markup = re.sub(r'<a href="#" class="tooltip".*?</a>|<summary.*?</summary>', "", markup)
    markup = re.sub(r"<div[^>]*>|</div>", " ", markup)
    plain = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
    plain = re.sub(r",? \)", ")", plain.replace("( ", "("))
    return plain.replace("pub ", "").rstrip(",")


def sections(page: str) -> dict[str, str]:
    parts = re.split(r'<h2 id="([a-z-]+)[^>]*class="[^"]*section-header', page)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def headers(section: str, level: str) -> list[str]:
    found = re.findall(rf'<{level} class="code-header">(.*?)</{level}>', section, re.DOTALL)
    return [text(header) for header in found]


def declaration(page: str) -> Iterator[str]:
    """The item's own line, then one for each field, variant or method of a trait."""
    found = re.search(r'<pre class="rust item-decl"><code>(.*?)</code></pre>', page, re.DOTALL)
    if found is None:
        raise ValueError("the page has no declaration; has rustdoc's markup changed?")
    shown = text(found[1]).replace("(/* private fields */);", "")
    shown = re.sub(r"// (Required|Provided) (methods?|associated types?)", "", shown)
    # What is left of comments is the value of a constant.
    shown = shown.partition("; //")[0]
    if shown.startswith("macro_rules!"):
        yield shown
        return
    head, _, body = shown.partition(" {")
    yield head
    depth, member = 0, ""
    for character in body.replace("->", "→").replace("{ ... }", "{…};").removesuffix("}"):
        depth += (character in "<({[") - (character in ">)}]")
        is_bound = character == "," and " where " in member
        if depth == 0 and character in ",;" and not is_bound:
            yield member.strip().replace("→", "->")
            member = ""
        else:
            member += character
    if member.strip() and "private fields" not in member:
        yield member.strip().replace("→", "->")


def promises(name: str, page: str) -> Iterator[str]:
    yield from declaration(page)
    parts = sections(page)
    yield from sorted(headers(parts.get("implementations", ""), "h4"))
    traits = headers(parts.get("trait-implementations", ""), "h3")
    traits += [
        header
        for header in headers(parts.get("synthetic-implementations", ""), "h3")
        if any(f" {auto} for " in header for auto in AUTO_TRAITS)
    ]
    names = {re.sub(rf"^impl(<.*?>)? | for {name}\b.*", "", header) for header in traits}
    if names := names.difference(UNSTABLE_TRAITS):
        yield "impl " + ", ".join(sorted(names))


def main(root: Path) -> None:
    features = tomllib.loads(Path("Cargo.toml").read_text(encoding="utf-8"))["features"]
    print("features:", ", ".join(sorted(features)))
    print("default features:", ", ".join(sorted(features["default"])))
    files = root.rglob("*.*.html")
    for file in sorted(files, key=lambda file: (file.parent.parts, file.name.split(".")[1])):
        page = file.read_text(encoding="utf-8")
        if 'http-equiv="refresh"' in page:
            continue
        name = file.name.split(".")[1]
        path = "::".join([*file.relative_to(root).parent.parts, name])
        first, *rest = promises(name, page)
        print(f"{path}: {first}")
        for promise in rest:
            print(f"    {promise}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
