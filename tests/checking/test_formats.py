"""Reading documents as they are saved."""

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, nsmap
from hypothesis import given
from hypothesis import strategies as st
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, Table

from numeracy.checking.formats.files import document_of, read_document
from tests.checking import saved

W = nsdecls("w")


def numerals(document):
    return [numeral.text for numeral in document.numerals]


def cells(document):
    return [(n.block.row_heading, n.block.column_heading, n.text) for n in document.numerals if n.block.row_heading]


def assert_placed(document, source):
    lines = source.split("\n")
    for numeral in document.numerals:
        assert lines[numeral.place.line - 1][numeral.place.column - 1] == numeral.text[0], numeral


@pytest.mark.parametrize("suffix", saved.WRITERS)
def test_every_format_gives_the_same_document(tmp_path, suffix):
    document = read_document(path := saved.saved(tmp_path, suffix))
    assert numerals(document) == saved.NUMERALS
    assert [block.text for block in document.passages][:2] == [saved.OPENING, saved.SLIP]
    assert [[cell.text for cell in row] for row in document.tables[0].rows] == saved.ROWS
    assert ("Total", "2023", "1,900") in cells(document)
    places = {"docx": "paragraph 2", "pdf": "page 1, line 2"}
    if suffix in places:
        assert (str(document.numerals[2].place), document.numerals[2].place.column) == (places[suffix], 17)
    else:
        assert_placed(document, path.read_text())


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("markdown", "1. 1\n2. [a 5](x/7 '7') 7 ![9 x](9.png) 9 `4` <code>6</code> 4 \\* &amp; 6", "1 5 7 9 4 6"),
        ("markdown", "> It cost $4 and $5,\n> not ~~6~~ $x_1 + 2$ 200<sup>3</sup>[^4].\n\n[^4]: 17", "4 5 200 17"),
        ("markdown", "| a \\| 3 | 3 |\n|--|--|\n| 3 | 3 |\n\n    99\n\n[8]: http://a/8\n<div>\n8\n</div>", "3 3 3 3 8"),
        (
            "markdown",
            "## 2.1 Results {#sec-2}\n\n## References\n\n- Doe (2019), 12.\n\n## Annex\n\nIn 2020, 4.",
            "2020 4",
        ),
        (
            "html",
            "AT&T &lt; 5&nbsp;km &#8364;7 1<span>2</span> <del>3</del><p hidden>4<p>6<br>8<sup>1</sup>",
            "5 7 12 6 8",
        ),
        ("html", "<table><tr><td>3<table><tr><td>a<td>4<tr><td>b<td>5</table>6</table><!-- 9 -->7", "3 4 5 6 7"),
        (
            "latex",
            r"12\,000 and 1{,}200, $p = 0.03$, $2x + 1$, \cite[p.~3]{a1} \ref{f:1} 5\% \url{a%2} 6",
            "12,000 1,200 0.03 5 6",
        ),
        (
            "latex",
            r"\SI{10}{\km} \vspace{3mm}\includegraphics[width=5cm]{1} 7\footnote{8} $10^{3}$ m$^2$ 9",
            "10 7 9 8",
        ),
        ("latex", "5 } 6 $ 7\n\n8 \\iffalse 3 \\fi \\verb|%4| 9 \\begin{equation} 2 \\end{equation}", "5 6 7 8 9"),
        ("latex", r"\section{3 Results} \between{12}{34} 5", "12 34 5"),
        ("plain", "It has \x1b[1;31m14\x1b[0m berths and 2\u00ad50\u00a0boats.", "14 250"),
        ("plain", "It cost 3 mil-\nlion, or twenty-\nfive each.", "3 million twenty-five"),
    ],
)
def test_markup_is_told_from_prose(name, source, expected):
    document = document_of(source, read_as=name)
    assert " ".join(numerals(document)) == expected
    assert_placed(document, source)


MARKUP = {
    "markdown": "** _ ` [ ]( ) ![ | |---| > - # <b> </b> <!-- --> <table> <td> &amp; \\ ``` ~~ $",
    "html": "<p> </p> <table> </table> <tr> <td> </td> <pre> </pre> <!-- --> & &#x &amp; < <![ <script> </script>",
    "latex": r"{ } $ % & \\ \emph \footnote{ \begin{tabular}{ll} \end{tabular} \multicolumn \section \item [ ] "
    r"\SI \caption",
    "plain": "| - 1. \t --- [numeracy:",
}


@pytest.mark.parametrize("name", MARKUP)
@given(st.data())
def test_broken_markup_is_read_and_numerals_keep_their_places(name, data):
    pieces = st.sampled_from([*MARKUP[name].split(" "), " 7 ", " 45 ", " 3.5 ", "word", "\n", "\n\n", "    "])
    source = "".join(data.draw(st.lists(pieces, max_size=30)))
    assert_placed(document_of(source, read_as=name), source)


def test_plain_lines_are_joined_unless_they_are_titles_or_items():
    text = "Sales in 2020\nThe fleet had\n200 boats in\nDover.\n1. Ferries\n2. Tugs"
    expected = ["Sales in 2020", "The fleet had 200 boats in Dover.", "1. Ferries", "2. Tugs"]
    assert [block.text for block in document_of(text).blocks] == expected


def test_merged_cells_head_all_that_they_span():
    head = "<tr><td><th colspan=4>Sales<tr><td><th colspan=2>2023<th colspan=2>2022"
    body = "<tr><td rowspan=2>North<td>$<td>40<td>$<td>30<tr><td>(5<td>)<td colspan=2>6"
    expected = [("North", "Sales 2023", "40"), ("North", "Sales 2022", "30")]
    expected += [("North", "Sales 2023", "5"), ("North", "Sales 2022", "6")]
    assert cells(document_of(f"<table>{head}{body}</table>", read_as="html")) == expected
    table = r"\begin{tabular}{lrr} & \multicolumn{2}{c}{Sales}\\ \cmidrule(lr){2-3} & 2023 & 2022\\ North & 40 & 30"
    assert cells(document_of(table + r"\end{tabular}", read_as="latex")) == expected[:2]


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_word_is_read_as_it_shows(tmp_path):
    document, marks = docx.Document(), '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    parts = [
        run("Sales were 1") + run(",2", "<w:b/>") + run("00") + run("3", '<w:vertAlign w:val="superscript"/>'),
        '<w:r><w:footnoteReference w:id="2"/></w:r>' + run(" or ") + run("77", "<w:vanish/>"),
        f"<w:del><w:r><w:delText>41</w:delText></w:r></w:del><w:ins>{run('42')}</w:ins>{run(' as in ')}",
        f"{marks('begin')}<w:r><w:instrText> REF _Ref1 </w:instrText></w:r>{marks('separate')}{run('9')}{marks('end')}",
        f"<w:hyperlink>{run(', with 5')}</w:hyperlink><w:moveFrom>{run(' 6')}</w:moveFrom>",
        f"<w:r><w:pict><w:txbxContent><w:p>{run('Boxed 8')}</w:p></w:txbxContent></w:pict></w:r>",
    ]
    document.element.body.insert(0, parse_xml(f"<w:p {W}>{''.join(parts)}</w:p>"))
    notes = f'<w:footnotes {W}><w:footnote w:id="2"><w:p>{run("In 17 shops.")}</w:p></w:footnote></w:footnotes>'
    part = Part(PackURI("/word/footnotes.xml"), "application/footnotes+xml", notes.encode(), document.part.package)
    document.part.relate_to(part, f"{nsmap['r']}/footnotes")
    table = document.add_table(4, 3)
    table.cell(0, 1).merge(table.cell(0, 2)).text = "Sales"
    table.cell(2, 0).merge(table.cell(3, 0)).text = "North"
    for (row, column), text in {(1, 1): "2023", (1, 2): "2022", (2, 1): "40", (3, 2): "30"}.items():
        table.cell(row, column).text = text
    document.save(tmp_path / "a.docx")
    read = read_document(tmp_path / "a.docx")
    assert [block.text for block in read.passages] == [
        "Sales were 1,200³ or 42 as in 9, with 5",
        "In 17 shops.",
        "Boxed 8",
    ]
    assert numerals(read)[:5] == ["1,200", "42", "5", "17", "8"] and read.numerals[3].place.paragraph == 1
    assert cells(read) == [("North", "Sales 2023", "40"), ("North", "Sales 2022", "30")]


def test_a_sentence_of_a_pdf_goes_on_over_hyphens_columns_and_pages(tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"))
    columns = [
        [
            "The new pier and its cranes cost 3 mil-",
            "lion pounds, and the harbour has twenty-",
            "five berths, which in summer hold up to",
        ]
    ]
    columns += [
        ["400 boats, although the board had only", "planned for a fleet of no more than about"],
        ["250 of them."],
    ]
    for number, page in enumerate([columns[:2], columns[2:]], 1):
        canvas.drawString(50, 810, "Harbour board, paper 77")
        for column, lines in enumerate(page):
            for line, text in enumerate(lines):
                canvas.drawString(50 + 260 * column, 760 - 14 * line, text)
        canvas.drawString(300, 30, str(number))
        canvas.showPage()
    canvas.save()
    document = read_document(tmp_path / "a.pdf")
    assert len(document.blocks) == 1 and numerals(document) == ["3 million", "twenty-five", "400", "250"]
    assert [numeral.place.page for numeral in document.numerals] == [1, 1, 1, 2]


def test_a_pdf_keeps_wrapped_cells_and_footnote_marks_apart(tmp_path):
    style = getSampleStyleSheet()["BodyText"]
    rows = [saved.ROWS[0], [Paragraph("North and the outer islands", style), "", "1,100"], *saved.ROWS[2:]]
    story = [Paragraph("It has 200<super>3</super> boats.", style), Table(rows, [90, 60, 60], spaceBefore=12)]
    saved.pdf(tmp_path / "a.pdf", story)
    document = read_document(tmp_path / "a.pdf")
    assert document.blocks[0].text == "It has 200³ boats."
    assert cells(document)[:2] == [("North and the outer islands", "2022", "1,100"), ("South", "2023", "300")]


def test_a_page_on_its_side_is_read(tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"))
    canvas.rotate(90)
    canvas.drawString(100, -100, saved.SLIP)
    canvas.save()
    assert [block.text for block in read_document(tmp_path / "a.pdf").blocks] == [saved.SLIP]
