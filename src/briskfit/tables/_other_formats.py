"""Name the formats that people mistake for tables, so that none is read as lines of text."""

import re

from briskfit.tables._problems import TableError

_STARTS = {
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table|meta)\b": "a web page",
    rb"(?:\xef\xbb\xbf)?\s*<\?xml ": "XML",
    rb"(?i)(?:%.*|\s)*+@relation\s": "in Weka's format, ARFF",
    rb"%PDF-": "a PDF",
    rb"\{\\rtf": "rich text",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"ARROW1\x00": "in Arrow's format",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "in HDF5",
    rb"SQLite format 3": "an SQLite database",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00": "in Stata's format",
    rb"\$FL[23]@": "in SPSS's format",
    rb"\x00{12}\xc2\xea\x81\x60": "in SAS's format",
    rb"(?:RD[AX]\d\n)?X\n\x00\x00\x00[\x02\x03]": "in R's format",
    rb"MATLAB \d\.\d MAT-file": "in MATLAB's format",
}
_WRAPPERS = {
    rb"(?s).{257}ustar[\x00 ]|Rar!\x1a|7z\xbc\xaf": "an archive; unpack it and name one table",
    rb"version \S+git-lfs": "only a pointer; fetch its content with git lfs pull",
}


def refuse_other_formats(data: bytes) -> None:
    for start, name in _STARTS.items():
        if re.match(start, data):
            raise TableError(f"The file is {name}. Save its table as CSV, .xlsx or Parquet.")
    for start, advice in _WRAPPERS.items():
        if re.match(start, data):
            raise TableError(f"The file is {advice}.")
