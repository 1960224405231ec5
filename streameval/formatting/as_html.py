"""Results as HTML. All text is escaped here."""

from collections.abc import Sequence


def escape(text: str) -> str:
    import html  # its table of entities is a tenth of the import time

    return html.escape(text)


def table(lines: Sequence[Sequence[str]]) -> str:
    """The lines of `text.table`: the first is the head, and a lone cell is a remark."""

    def row(line: Sequence[str], tag: str) -> str:
        span = f' colspan="{len(lines[0])}"' if len(line) == 1 else ""
        return f"<tr>{''.join(f'<{tag}{span}>{escape(cell)}</{tag}>' for cell in line)}</tr>"

    body = "\n".join(row(line, "td") for line in lines[1:] if line)
    return f"<table><thead>{row(lines[0], 'th')}</thead>\n<tbody>{body}</tbody></table>"
