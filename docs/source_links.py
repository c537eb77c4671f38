"""A MkDocs hook that copies into the site each repository file that a page links to.

A link such as `../examples/tuning.py` then works both in the repository and on the site. A link to a
missing file is left unchanged, so that `mkdocs build --strict` reports it.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)\)")


def path_on_site(path: str) -> str:
    # A browser displays a .txt file, but would offer to download a script or a header.
    return f"source/{path}.txt"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = files.documentation_pages()
    linked_paths = {path for page in pages for path in LINK_OUT_OF_DOCS.findall(page.content_string)}
    for path in sorted(linked_paths):
        if (ROOT / path).is_file():
            files.append(File.generated(config, path_on_site(path), abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, files: Files, **_: object) -> str:
    def link_to_copy(link: re.Match[str]) -> str:
        copy = path_on_site(link[1])
        return f"]({copy})" if files.get_file_from_path(copy) else link[0]

    return LINK_OUT_OF_DOCS.sub(link_to_copy, markdown)
