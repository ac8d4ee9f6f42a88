"""Data files as people really save them, read as rows of text. `docs/files.md` gives the rules."""

from numeracy.readers.columns import Column, Row
from numeracy.readers.csv_writer import write_csv
from numeracy.readers.finding import find_files
from numeracy.readers.formats import is_data_file, read_rows
from numeracy.readers.xml_files import read_xml

__all__ = ["Column", "Row", "find_files", "is_data_file", "read_rows", "read_xml", "write_csv"]
