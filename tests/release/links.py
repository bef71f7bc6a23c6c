"""links.py FOLDER: fails if a Markdown file in or below the folder links to a file or a heading that is not there."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            yield link


def is_alive(page: Path, link: str, folder: Path) -> bool:
    file, _, anchor = link.partition("#")
    target = (page.parent / file).resolve() if file else page
    return target.is_relative_to(folder) and target.exists() and (not anchor or anchor in anchors(target))


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    links = [(page, link) for page in sorted(folder.rglob("*.md")) for link in local_links(page)]
    dead = [f"{page.relative_to(folder)}: {link}" for page, link in links if not is_alive(page, link, folder)]
    if dead or not links:
        sys.exit("\n".join([f"{len(dead)} of {len(links)} links are dead", *dead]))
    print(f"{len(links)} links, none dead")


if __name__ == "__main__":
    main()
