"""A table of plain text as HTML, for a page and for the report."""

from html import escape

from upslope.explain.words.text_table import Cell, TextTable


def table_html(table: TextTable) -> str:
    """It needs `charts.css`. A table too wide for its place scrolls sideways, under its lines' names."""

    def line(cells: list[Cell], is_header: bool) -> str:
        tags = ["th scope=col"] * len(cells) if is_header else ["th scope=row", *["td"] * (len(cells) - 1)]
        kinds = ("words" if place < table.text_columns else "figure" for place in range(len(cells)))
        return f"<tr>{''.join(map(_cell, cells, tags, kinds))}</tr>"

    body = "".join(line(cells, False) for cells in table.lines)
    return (
        f'<div class="text-table" tabindex="0"><table><thead>{line(table.header, True)}</thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _cell(cell: Cell, tag: str, kind: str) -> str:
    small = f" <small>{escape(cell.small)}</small>" if cell.small else ""
    return f'<{tag} class="{kind} {cell.tone}">{escape(cell.text)}{small}</{tag[:2]}>'
